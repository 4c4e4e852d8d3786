/*
 * gist_queue.c
 *	  Watches a GiST scan's queue, and foretells which pages it will yield.
 *
 * One call of amgettuple or amgetbitmap may read any number of pages.  The only
 * code of ours that it can run between two of them, with no page locked, is the
 * comparator of its queue, a pairing heap.  So we put a wrapper around that.
 *
 * To remove its root, a pairing heap merges the root's children, and it compares
 * the first two before it changes anything.  At that moment the root is the page
 * about to be read, and the heap is intact.  A root with fewer than two children,
 * about one in ten, is removed silently.
 *
 * All pages of an unordered scan compare equal, and their order follows from the
 * shape of the heap alone.  So the order is foretold by removing items from a
 * copy, which is made only as deep as it is used.  The real heap is never changed.
 */
#include "postgres.h"

#include "access/gist_private.h"
#include "access/relscan.h"

#include "core/gist_queue.h"

typedef struct ItemCopy
{
	pairingheap_node		node;
	const pairingheap_node *original;
} ItemCopy;

typedef struct QueueCopy
{
	const GistQueueWatch *watch;
	int64				  comparisons;
} QueueCopy;

static inline BlockNumber
block_of(const pairingheap_node *node)
{
	return pairingheap_const_container(GISTSearchItem, phNode, node)->blkno;
}

static pg_noinline int
announce_and_compare(const pairingheap_node *a, const pairingheap_node *b,
					 GistQueueWatch *watch)
{
	watch->last_block = block_of(watch->queue->ph_root);
	watch->before_page(watch, watch->last_block);
	return watch->compare(a, b, watch->scan);
}

static int
watched_compare(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	GistQueueWatch		   *watch = arg;
	const pairingheap_node *root = watch->queue->ph_root;

	/* An insertion compares with the root itself.  A table row has no block. */
	if (a == root->first_child && BlockNumberIsValid(block_of(root)) &&
		block_of(root) != watch->last_block)
		return announce_and_compare(a, b, watch);
	return watch->compare(a, b, watch->scan);
}

/* Lasts until the next index_rescan(), which makes a new queue. */
void
gist_queue_watch(GistQueueWatch *watch, IndexScanDesc scan)
{
	pairingheap *queue = ((GISTScanOpaque) scan->opaque)->queue;

	if (queue->ph_compare == watched_compare)
		return;
	Assert(queue->ph_arg == scan);
	watch->scan = scan;
	watch->queue = queue;
	watch->compare = queue->ph_compare;
	watch->last_block = InvalidBlockNumber;
	queue->ph_compare = watched_compare;
	queue->ph_arg = watch;
}

bool
gist_queue_starts_with_entry(const GistQueueWatch *watch)
{
	return !pairingheap_is_empty(watch->queue) &&
		   !BlockNumberIsValid(block_of(watch->queue->ph_root));
}

static int
compare_copies(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	QueueCopy			 *state = arg;
	const GistQueueWatch *watch = state->watch;

	state->comparisons++;
	return watch->compare(((const ItemCopy *) a)->original,
						  ((const ItemCopy *) b)->original, watch->scan);
}

static pairingheap_node *
copy_item(const pairingheap_node *original)
{
	ItemCopy *copy = palloc_object(ItemCopy);

	*copy = (ItemCopy){.original = original};
	return &copy->node;
}

/*
 * A merge puts the new child first, so the original's children go last.  Returns
 * how many children there are in all.
 */
static int
copy_children(ItemCopy *parent)
{
	pairingheap_node **end = &parent->node.first_child;
	int				   count = 0;

	for (; *end; end = &(*end)->next_sibling)
		count++;
	for (const pairingheap_node *child = parent->original->first_child; child;
		 child = child->next_sibling)
	{
		*end = copy_item(child);
		end = &(*end)->next_sibling;
		count++;
	}
	return count;
}

/*
 * Only from before_page(), whose page is the first in the list.  Lists the pages
 * that come before so many entries of an ordered scan, and returns their number.
 * The order holds until the scan queues more.  Leaks into the current context.
 *
 * It removes no further item once it has made *comparisons, and sets that to
 * the number made.  With 0 it lists the first page alone.
 */
int
gist_queue_foretell(const GistQueueWatch *watch, int64 max_entries,
					int64 *comparisons, QueuedPage *pages, int max_pages)
{
	QueueCopy	 state = {watch};
	pairingheap *copy = pairingheap_allocate(compare_copies, &state);
	int			 count = 0;

	pairingheap_add(copy, copy_item(watch->queue->ph_root));
	while (!pairingheap_is_empty(copy) && count < max_pages && max_entries > 0)
	{
		ItemCopy   *first = (ItemCopy *) pairingheap_first(copy);
		BlockNumber block = block_of(first->original);
		int			children = copy_children(first);

		if (BlockNumberIsValid(block))
			pages[count++] = (QueuedPage){block, children < 2};
		else
			max_entries--;
		if (state.comparisons >= *comparisons)
			break;
		pairingheap_remove_first(copy);
	}
	*comparisons = state.comparisons;
	return count;
}
