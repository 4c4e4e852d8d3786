/*
 * held_leaves.c
 *	  The leaves that an index scan has left while their entries are queued.
 *
 * A scan marks dead entries as it leaves their leaf.  One that runs ahead
 * leaves before anyone has looked at the heap, so we keep what is needed to
 * mark them until the consumer has left the leaf too.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "utils/rel.h"

#include "scan/held_leaves.h"

/* Holds the scan's current leaf, whose entries end before that queue position. */
void
held_leaves_add(HeldLeaves *leaves, uint64 end)
{
	HeldLeaf *leaf = leaves->ops->hold(leaves->scan);

	Assert(leaves->oldest == NULL || leaves->newest->end < end);
	leaf->next = NULL;
	leaf->end = end;
	if (leaves->oldest)
		leaves->newest->next = leaf;
	else
		leaves->oldest = leaf;
	leaves->newest = leaf;
	leaves->count++;
}

void
held_leaves_release_oldest(HeldLeaves *leaves)
{
	HeldLeaf *leaf = leaves->oldest;

	leaves->oldest = leaf->next;
	leaves->count--;
	Assert((leaves->count == 0) == (leaves->oldest == NULL));
	leaves->ops->release_held(leaf, leaves->scan);
}

/* Marks an entry of the consumer's leaf, which may be the scan's own. */
void
held_leaves_mark_dead(HeldLeaves *leaves, const QueuedTid *entry)
{
	if (leaves->oldest)
		leaves->ops->mark_held_dead(leaves->oldest, entry);
	else
		leaves->ops->mark_dead(leaves->scan, entry->item);
}

/* Only the leaves of an unlogged index stay pinned while they are held. */
void
held_leaves_release_pins(HeldLeaves *leaves)
{
	if (RelationNeedsWAL(leaves->scan->indexRelation))
		return;
	for (HeldLeaf *leaf = leaves->oldest; leaf; leaf = leaf->next)
		leaves->ops->unpin_held(leaf, leaves->scan);
}
