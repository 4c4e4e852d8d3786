/*
 * probe.c
 *	  Index searches that only give hints, many of them under way at once.
 *
 * A probe names the index pages that it needs next, and is given each when it
 * has arrived.  For its matches, the table pages are loaded.
 *
 *	named -> backlog of its lane -> block reader -> arrivals -> visit
 *									  | cached						|
 *									  +-----------> visit ----> named ...
 *
 * Index pages and table pages have a lane each, so both kinds of read are in
 * flight together.  A backlog lets the oldest group go first.  The block that is
 * waited for is always the oldest read in flight, so no finished one lies unused.
 *
 * A probe takes no predicate lock, holds no pin while it waits, and does not
 * count in idx_scan.  The real search finds its own way later, so a page split
 * in between costs a read and nothing else.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "lib/ilist.h"
#include "lib/pairingheap.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "am/index_am.h"
#include "am/probe.h"
#include "reader/block_reader.h"

typedef struct Lane
{
	pairingheap *backlog;
	int			 backlog_length;
	dlist_head	 arrivals; /* requested, and not yet waited for */
	int			 reads;	   /* that those take */
	int			 blocks;   /* in the backlog and the arrivals */
} Lane;

struct ProbeSet
{
	MemoryContext memory;
	MemoryContext
				block_memory; /* shared, so that each group reuses another's */
	ReadPolicy *policy;
	Counters   *counters;
	List	   *targets;
	Lane		index_lane;
	Lane		table_lane;
	int			lane_width;
	uint64		next_order;
	bool		is_advancing;
};

struct ProbeTarget
{
	ProbeSet		 *set;
	const ProbeShape *shape;
	const ProbeOps	 *ops;
	void			 *prepared;
	BlockReader		 *index_reader;
	BlockReader		 *table_reader;
	BlockNumber		  last_request[2]; /* of the table, and of the index */

	RowFollower follower;
	void	   *follower_argument;
	Snapshot	snapshot;
};

typedef struct WantedBlock
{
	union
	{
		pairingheap_node in_backlog;
		dlist_node		 in_arrivals;
	};
	Probe	   *probe;
	uint64		order; /* of its entry into the backlog, or the arrivals */
	BlockNumber block;
	uint32		tag;
	bool		of_index;
	bool		is_read; /* counts in its lane's reads */
} WantedBlock;

bool
probe_is_possible(Relation index, Relation heap)
{
	const IndexAm *am = index_am_of(index);

	return am && am->probe && heap->rd_tableam == GetHeapamTableAmRoutine() &&
		   !RelationUsesLocalBuffers(heap);
}

/* If so, only keys that stock is certain to search for may be probed. */
bool
probe_may_fail(const ProbeShape *shape)
{
	return index_am_of(shape->index)->probe->may_fail(shape);
}

static int
needed_sooner(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	const WantedBlock *left = pairingheap_const_container(WantedBlock,
														  in_backlog, a);
	const WantedBlock *right = pairingheap_const_container(WantedBlock,
														   in_backlog, b);

	if (left->probe->group != right->probe->group)
		return left->probe->group->order < right->probe->group->order ? 1 : -1;
	return left->order < right->order ? 1 : -1;
}

/* The set and its targets live in the current memory context. */
ProbeSet *
probe_set_create(ReadPolicy *policy, Counters *counters)
{
	ProbeSet *set = palloc_object(ProbeSet);

	*set = (ProbeSet){
		.memory = CurrentMemoryContext,
		.block_memory = AllocSetContextCreate(CurrentMemoryContext,
											  "prefetch_scan wanted blocks",
											  ALLOCSET_SMALL_SIZES),
		.policy = policy,
		.counters = counters,
		.index_lane = {pairingheap_allocate(needed_sooner, NULL)},
		.table_lane = {pairingheap_allocate(needed_sooner, NULL)},
		.lane_width = 1,
	};
	return set;
}

/* An empty set with the same policy and counters. */
ProbeSet *
probe_set_create_like(const ProbeSet *set)
{
	return probe_set_create(set->policy, set->counters);
}

ProbeTarget *
probe_target_create(ProbeSet *set, const ProbeShape *shape)
{
	MemoryContext caller = MemoryContextSwitchTo(set->memory);
	ProbeTarget	 *target = palloc_object(ProbeTarget);

	Assert(probe_is_possible(shape->index, shape->heap));
	*target = (ProbeTarget){set, shape, index_am_of(shape->index)->probe};
	target->prepared = target->ops->prepare(shape);
	target->index_reader = block_reader_create(shape->index, set->policy,
											   LIMITED_BY_CALLER,
											   &set->counters->index);
	target->table_reader = block_reader_create(shape->heap, set->policy,
											   LIMITED_BY_CALLER,
											   &set->counters->heap);
	set->targets = lappend(set->targets, target);

	/* Behind each read in flight, another is ready to start. */
	set->lane_width = Max(set->lane_width, 2 * read_depth(shape->index));
	MemoryContextSwitchTo(caller);
	return target;
}

void
probe_target_follow_rows(ProbeTarget *target, Snapshot snapshot,
						 RowFollower follower, void *argument)
{
	target->follower = follower;
	target->follower_argument = argument;
	target->snapshot = snapshot;
}

void
probe_group_init(ProbeSet *set, ProbeGroup *group, MemoryContext memory)
{
	*group = (ProbeGroup){memory, set->next_order++};
}

static inline Lane *
lane_of(const WantedBlock *wanted)
{
	ProbeSet *set = wanted->probe->target->set;

	return wanted->of_index ? &set->index_lane : &set->table_lane;
}

static inline BlockReader *
reader_of(const WantedBlock *wanted)
{
	const ProbeTarget *target = wanted->probe->target;

	return wanted->of_index ? target->index_reader : target->table_reader;
}

static void
want_block(Probe *probe, BlockNumber block, uint32 tag, bool of_index)
{
	WantedBlock *wanted = MemoryContextAlloc(probe->target->set->block_memory,
											 sizeof(WantedBlock));

	*wanted = (WantedBlock){.probe = probe,
							.order = probe->target->set->next_order++,
							.block = block,
							.tag = tag,
							.of_index = of_index};
	probe->group->blocks_awaited++;
	pairingheap_add(lane_of(wanted)->backlog, &wanted->in_backlog);
	lane_of(wanted)->backlog_length++;
	lane_of(wanted)->blocks++;
}

void
probe_want_page(Probe *probe, BlockNumber block, uint32 tag)
{
	if (BlockNumberIsValid(block))
		want_block(probe, block, tag, true);
}

void
probe_found_match(Probe *probe, ItemPointer tid)
{
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(tid);

	/* A scan with so many matches can read ahead by itself. */
	if (probe->target->set->table_lane.blocks >= MAX_PENDING_BLOCKS)
		probe->matches_left = 0;
	if (probe->matches_left <= 0)
		return;
	probe->matches_left--;
	if (probe->group->keeps_matches)
		probe->group->matches =
			lappend(probe->group->matches,
					memcpy(palloc_object(ItemPointerData), tid, sizeof(*tid)));
	if ((block != probe->last_match || probe->target->follower) &&
		BlockNumberIsValid(block))
		want_block(probe, block, ItemPointerGetOffsetNumberNoCheck(tid), false);
	probe->last_match = block;
}

static void
forget_block(WantedBlock *wanted)
{
	wanted->probe->group->blocks_awaited--;
	lane_of(wanted)->blocks--;
	pfree(wanted);
}

/* A row that is not visible may not even fit the table's present columns. */
static void
follow_row(const WantedBlock *wanted, Buffer buffer)
{
	const ProbeTarget *target = wanted->probe->target;
	ItemPointerData	   tid;
	HeapTupleData	   row;
	bool			   found;

	if (!OffsetNumberIsValid(wanted->tag))
		return;
	ItemPointerSet(&tid, wanted->block, wanted->tag);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	found = heap_hot_search_buffer(&tid, target->shape->heap, buffer,
								   target->snapshot, &row, NULL, true);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (found && HeapTupleHasExternal(&row))
		target->follower(target->follower_argument, wanted->probe->group, &row);
}

/* Waits for the block, if need be, and shows an index page to its probe. */
static void
obtain_block(WantedBlock *wanted)
{
	Probe *probe = wanted->probe;
	Buffer buffer = block_reader_try_read(reader_of(wanted), wanted->block);

	if (buffer != InvalidBuffer && wanted->of_index)
	{
		MemoryContext caller = MemoryContextSwitchTo(probe->group->memory);

		probe->pages_visited++;
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		probe->target->ops->visit(probe, BufferGetPage(buffer), wanted->block,
								  wanted->tag);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		MemoryContextSwitchTo(caller);
	}
	else if (buffer != InvalidBuffer && probe->target->follower)
		follow_row(wanted, buffer);
	if (buffer != InvalidBuffer)
		ReleaseBuffer(buffer);
	forget_block(wanted);
}

static bool
is_all_visible(const WantedBlock *wanted)
{
	const ProbeTarget *target = wanted->probe->target;
	Buffer			   map = InvalidBuffer;
	bool			   all_visible;

	target->set->counters->map_checks++;
	all_visible = VM_ALL_VISIBLE(target->shape->heap, wanted->block, &map);
	if (map != InvalidBuffer)
		ReleaseBuffer(map);
	return all_visible;
}

/* Returns whether the block now has to be waited for. */
static bool
request_block(WantedBlock *wanted)
{
	ProbeTarget *target = wanted->probe->target;
	BlockReader *reader = reader_of(wanted);
	BlockNumber *last = &target->last_request[wanted->of_index];
	int			 pending = block_reader_pending(reader);

	if (!wanted->of_index && target->shape->index_only &&
		is_all_visible(wanted))
		forget_block(wanted);
	else if (block_reader_request(reader, wanted->block) == InvalidBuffer)
	{
		/* A repeat, or the neighbour of the last block, shares its read. */
		if (block_reader_pending(reader) > pending)
		{
			wanted->is_read = wanted->block != *last + 1;
			*last = wanted->block;
		}
		lane_of(wanted)->reads += wanted->is_read;
		wanted->order = target->set->next_order++;
		dlist_push_tail(&lane_of(wanted)->arrivals, &wanted->in_arrivals);
		return true;
	}
	else if (wanted->of_index || target->follower)
		obtain_block(wanted);
	else
		forget_block(wanted);
	return false;
}

static void
request_backlog(ProbeSet *set, Lane *lane)
{
	BlockReader *unstarted = NULL;

	while (!pairingheap_is_empty(lane->backlog) &&
		   lane->reads < set->lane_width)
	{
		WantedBlock *wanted =
			pairingheap_container(WantedBlock, in_backlog,
								  pairingheap_first(lane->backlog));
		BlockReader *reader = reader_of(wanted);

		if (block_reader_room(reader) <= 0 && !dlist_is_empty(&lane->arrivals))
			break;
		CHECK_FOR_INTERRUPTS();
		pairingheap_remove_first(lane->backlog);
		lane->backlog_length--;
		if (!request_block(wanted))
			continue;
		if (unstarted && unstarted != reader)
			block_reader_start(unstarted);
		unstarted = reader;
	}
	if (unstarted)
		block_reader_start(unstarted);
}

/* Blocks that the kernel turns out to have take no place from those that it lacks. */
static void
drain_backlog(ProbeSet *set, Lane *lane)
{
	int reads;

	do
	{
		uint64	   first_new = set->next_order;
		dlist_iter position;

		request_backlog(set, lane);
		reads = lane->reads;
		dlist_reverse_foreach(position, &lane->arrivals)
		{
			WantedBlock *wanted = dlist_container(WantedBlock, in_arrivals,
												  position.cur);

			if (wanted->order < first_new)
				break;
			if (wanted->is_read &&
				block_reader_is_free(reader_of(wanted), wanted->block))
			{
				wanted->is_read = false;
				lane->reads--;
			}
		}
	} while (lane->reads < reads);
}

/* Takes all probes as far as they get without waiting. */
static void
advance(ProbeSet *set)
{
	if (set->is_advancing)
		return;
	set->is_advancing = true;
	drain_backlog(set, &set->index_lane);
	drain_backlog(set, &set->table_lane);

	/* A follower may have begun more. */
	drain_backlog(set, &set->index_lane);
	set->is_advancing = false;
}

/* Like the index itself, a search finds nothing for a null key. */
static bool
copy_arguments(NullableDatum *arguments, ScanKey keys, int count)
{
	for (int i = 0; i < count; i++)
	{
		arguments[i] = (NullableDatum){keys[i].sk_argument,
									   (keys[i].sk_flags & SK_ISNULL) != 0};
		if (arguments[i].isnull &&
			!(keys[i].sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL)))
			return false;
	}
	return true;
}

/*
 * Searches for the values that the shape's keys have now, which must last until
 * the group is done.  The table pages of the first max_matches are loaded.
 */
void
probe_begin(ProbeTarget *target, ProbeGroup *group, int max_matches)
{
	const ProbeShape *shape = target->shape;
	MemoryContext	  caller;
	Probe			 *probe;

	if (target->prepared == NULL)
		return;
	caller = MemoryContextSwitchTo(group->memory);
	probe = palloc(offsetof(Probe, arguments) +
				   sizeof(NullableDatum) *
					   (shape->key_count + shape->ordering_count));
	*probe = (Probe){.shape = shape,
					 .prepared = target->prepared,
					 .matches_left = max_matches,
					 .target = target,
					 .group = group,
					 .last_match = InvalidBlockNumber};
	if (copy_arguments(probe->arguments, shape->keys, shape->key_count) &&
		copy_arguments(probe->arguments + shape->key_count, shape->orderings,
					   shape->ordering_count))
	{
		target->set->counters->keys_probed++;
		target->ops->begin(probe);
	}
	MemoryContextSwitchTo(caller);
	advance(target->set);
}

/* One leaf can name hundreds of table pages, and each takes memory. */
static inline bool
has_matches_enough(const ProbeSet *set)
{
	return set->table_lane.blocks >= MAX_KEYS_AHEAD;
}

/*
 * Would another probe help to keep the device busy?  A new one takes a read or
 * two to reach the table, so that lane must not have run dry by then.
 */
bool
probe_set_has_room(const ProbeSet *set)
{
	return set->index_lane.reads < set->lane_width &&
		   set->index_lane.backlog_length == 0 &&
		   set->table_lane.backlog_length < set->lane_width &&
		   !has_matches_enough(set);
}

static inline WantedBlock *
first_arrival(Lane *lane)
{
	return dlist_is_empty(&lane->arrivals) ?
			   NULL :
			   dlist_head_element(WantedBlock, in_arrivals, &lane->arrivals);
}

/* The block whose read began first, in either lane.  NULL if there is none. */
static WantedBlock *
next_arrival(ProbeSet *set)
{
	WantedBlock *of_index = first_arrival(&set->index_lane);
	WantedBlock *of_table = first_arrival(&set->table_lane);

	if (of_index == NULL || of_table == NULL)
		return of_index ? of_index : of_table;
	if (has_matches_enough(set))
		return of_table;

	/* A stream starts its reads when awaited: let requests gather until their turn. */
	if (!read_policy_advises(set->policy))
		return of_index->order < of_table->order ? of_index : of_table;
	return block_reader_started_us(reader_of(of_index), of_index->block) <
				   block_reader_started_us(reader_of(of_table),
										   of_table->block) ?
			   of_index :
			   of_table;
}

/* Is probe_set_wait() likely to have something to do at once? */
bool
probe_set_has_arrival(ProbeSet *set)
{
	const WantedBlock *wanted = next_arrival(set);

	return wanted && block_reader_is_due(reader_of(wanted), wanted->block);
}

/* Waits for the oldest read, and goes on from it.  Some group must be unfinished. */
void
probe_set_wait(ProbeSet *set)
{
	WantedBlock *wanted = next_arrival(set);

	CHECK_FOR_INTERRUPTS();
	if (wanted)
	{
		dlist_delete(&wanted->in_arrivals);
		lane_of(wanted)->reads -= wanted->is_read;
		obtain_block(wanted);
	}
	advance(set);
}

static void
for_each_reader(ProbeSet *set, void (*action)(BlockReader *))
{
	foreach_ptr(ProbeTarget, target, set->targets)
	{
		action(target->index_reader);
		action(target->table_reader);
	}
}

void
probe_set_release_pins(ProbeSet *set)
{
	for_each_reader(set, block_reader_release_pins);
}

static void
empty_lane(Lane *lane)
{
	pairingheap_reset(lane->backlog);
	*lane = (Lane){lane->backlog};
}

/* Abandons all groups, whose memory may then be freed. */
void
probe_set_reset(ProbeSet *set)
{
	for_each_reader(set, block_reader_reset);
	empty_lane(&set->index_lane);
	empty_lane(&set->table_lane);
	MemoryContextReset(set->block_memory);
}
