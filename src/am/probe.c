/*
 * probe.c
 *	  Index searches that only give hints, many of them under way at once.
 *
 * A probe names the index pages that it needs next, and is given each when it
 * has arrived.  For its matches, the table pages are loaded.
 *
 *	named -> backlog of its queue -> block reader -> in flight -> visit
 *			 | cached											   |
 *			 +-----------> visit ----> named ... <-----------------+
 *
 * Index pages and table pages have a queue each, so both kinds of read are in
 * flight together.  A backlog lets the oldest row go first.  The block that is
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
#include "tuning.h"

typedef struct BlockQueue
{
	pairingheap *backlog;
	int			 backlog_length;
	dlist_head	 in_flight; /* requested, and not yet waited for */
	int			 reads;		/* that those take */
	int			 blocks;	/* in the backlog and in flight */
} BlockQueue;

struct ProbeSet
{
	MemoryContext memory;
	Ledger		 *ledger;
	List		 *targets;
	BlockQueue	  index_pages;
	BlockQueue	  table_pages;
	int			  depth;
	int			  max_reads; /* of each queue */
	int64		  current_row;
	uint64		  next_order;
};

struct ProbeTarget
{
	ProbeSet		 *set;
	const ProbeShape *shape;
	const ProbeOps	 *ops;
	void			 *prepared;
	Counters		 *counters;
	BlockReader		 *readers[2]; /* of the table, and of the index */
	BlockNumber		  last_request[2];
};

/* A probe, with what its kind of index does not see. */
typedef struct Search
{
	Probe			probe;
	ProbeTarget	   *target;
	ProbePurpose	purpose;
	BlockNumber		last_match;
	const PageRows *rows; /* if it uses no index */
	NullableDatum	arguments[FLEXIBLE_ARRAY_MEMBER];
} Search;

typedef struct WantedBlock
{
	union
	{
		pairingheap_node in_backlog;
		dlist_node		 in_flight;
	};
	Search	   *search;
	IndexTuple	entry; /* that led to a table page */
	uint64		order; /* of its entry into the backlog, or into flight */
	BlockNumber block;
	uint32		tag; /* on a table page, the row's offset */
	bool		of_index;
	bool		is_claimed; /* in the ledger; a repeat is not */
	bool		is_read;	/* counts in its queue's reads */
} WantedBlock;

bool
probe_is_possible(Relation index, Relation heap)
{
	const IndexAm *am = index_am_of(index);

	return am && am->probe && heap->rd_tableam == GetHeapamTableAmRoutine() &&
		   !RelationUsesLocalBuffers(heap);
}

bool
probe_is_listed(const ProbeShape *shape)
{
	return index_am_of(shape->index)->probe->is_listed(shape);
}

static inline ProbeRow *
row_of(const WantedBlock *wanted)
{
	return wanted->search->purpose.group->row;
}

static int
needed_sooner(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	const WantedBlock *left = pairingheap_const_container(WantedBlock,
														  in_backlog, a);
	const WantedBlock *right = pairingheap_const_container(WantedBlock,
														   in_backlog, b);

	if (row_of(left)->number != row_of(right)->number)
		return row_of(left)->number < row_of(right)->number ? 1 : -1;
	return left->order < right->order ? 1 : -1;
}

/* The set and its targets live in the current memory context. */
ProbeSet *
probe_set_create(Ledger *ledger)
{
	ProbeSet *set = palloc_object(ProbeSet);

	*set = (ProbeSet){
		.memory = CurrentMemoryContext,
		.ledger = ledger,
		.index_pages = {pairingheap_allocate(needed_sooner, NULL)},
		.table_pages = {pairingheap_allocate(needed_sooner, NULL)},
		.depth = 1,
		.max_reads = 1,
	};
	return set;
}

ProbeTarget *
probe_target_create(ProbeSet *set, const ProbeShape *shape, Counters *counters)
{
	MemoryContext caller = MemoryContextSwitchTo(set->memory);
	ProbeTarget	 *target = palloc_object(ProbeTarget);

	*target = (ProbeTarget){set, shape, .counters = counters};
	if (shape->index)
	{
		Assert(probe_is_possible(shape->index, shape->heap));
		target->ops = index_am_of(shape->index)->probe;
		target->prepared = target->ops->prepare(shape);
		target->readers[true] =
			block_reader_create(shape->index, set->ledger->account->policy,
								LIMITED_BY_CALLER, &counters->index);
	}
	target->readers[false] =
		block_reader_create(shape->heap, set->ledger->account->policy,
							LIMITED_BY_CALLER, &counters->heap);
	set->targets = lappend(set->targets, target);

	/* Each relation has its own depth, and behind that more reads are ready to start. */
	set->depth = Max(set->depth, read_depth(shape->heap));
	set->max_reads = set->depth * (1 + Min(list_length(set->targets),
										   MAX_RELATIONS_AT_FULL_DEPTH));
	MemoryContextSwitchTo(caller);
	return target;
}

/* The group cannot be done until the caller, too, has released it. */
void
probe_group_open(ProbeGroup *group, ProbeGroup *parent,
				 void (*on_done)(ProbeGroup *))
{
	*group = (ProbeGroup){parent->row, parent, 1, .on_done = on_done};
	parent->awaited++;
}

void
probe_group_release(ProbeGroup *group)
{
	for (; group && --group->awaited == 0; group = group->parent)
	{
		if (group->on_done && !group->row->is_abandoned)
		{
			MemoryContext caller = MemoryContextSwitchTo(group->row->memory);

			group->on_done(group);
			MemoryContextSwitchTo(caller);
			Assert(group->awaited == 0);
		}
	}
}

static inline BlockQueue *
queue_of(const WantedBlock *wanted)
{
	ProbeSet *set = wanted->search->target->set;

	return wanted->of_index ? &set->index_pages : &set->table_pages;
}

static inline BlockReader *
reader_of(const WantedBlock *wanted)
{
	return wanted->search->target->readers[wanted->of_index];
}

static PageClaim
claim_of(const WantedBlock *wanted)
{
	const ProbePurpose *purpose = &wanted->search->purpose;
	const ProbeRow	   *row = row_of(wanted);

	return (PageClaim){purpose->record, row->number + purpose->grace,
					   row->is_certain, row->is_certain && !purpose->is_guess};
}

static void
want_block(Search *search, BlockNumber block, uint32 tag, bool of_index,
		   IndexTuple entry)
{
	ProbeSet	*set = search->target->set;
	WantedBlock *wanted = MemoryContextAlloc(set->memory, sizeof(WantedBlock));

	*wanted = (WantedBlock){.search = search,
							.entry = entry,
							.order = set->next_order++,
							.block = block,
							.tag = tag,
							.of_index = of_index};
	search->purpose.group->awaited++;
	row_of(wanted)->blocks++;
	pairingheap_add(queue_of(wanted)->backlog, &wanted->in_backlog);
	queue_of(wanted)->backlog_length++;
	queue_of(wanted)->blocks++;
}

void
probe_want_page(Probe *probe, BlockNumber block, uint32 tag)
{
	if (BlockNumberIsValid(block))
		want_block((Search *) probe, block, tag, true, NULL);
}

void
probe_found_match(Probe *probe, ItemPointer tid, IndexTuple entry,
				  Size entry_size)
{
	Search		*search = (Search *) probe;
	BlockNumber	 block = ItemPointerGetBlockNumberNoCheck(tid);
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(tid);
	bool		 is_followed = search->purpose.on_match != NULL;

	/* A scan with so many matches can read ahead by itself. */
	if (search->target->set->table_pages.blocks >= MAX_PENDING_BLOCKS)
		probe->matches_left = 0;
	if (probe->matches_left <= 1)
		search->purpose.group->is_incomplete = true;
	if (probe->matches_left <= 0)
		return;

	probe->matches_left--;
	if (!is_followed || !probe->shape->index_only)
		entry = NULL;
	else if (entry == NULL)
		search->purpose.group->is_incomplete = true;
	else
		entry = memcpy(MemoryContextAlloc(search->purpose.group->row->memory,
										  entry_size),
					   entry, entry_size);

	if ((block != search->last_match || is_followed) &&
		BlockNumberIsValid(block) && OffsetNumberIsValid(offset))
		want_block(search, block, offset, false, entry);
	search->last_match = block;
}

static void
forget_block(WantedBlock *wanted)
{
	ProbeGroup *group = wanted->search->purpose.group;

	queue_of(wanted)->blocks--;
	pfree(wanted);
	probe_group_release(group);
}

static void
report_entry(const WantedBlock *wanted)
{
	const ProbePurpose *purpose = &wanted->search->purpose;
	MemoryContext		caller = MemoryContextSwitchTo(row_of(wanted)->memory);

	if (wanted->entry)
		purpose->on_match(purpose->group,
						  &(ProbeMatch){.entry = wanted->entry});
	MemoryContextSwitchTo(caller);
}

/* Unpins the page. */
static void
report_rows(const WantedBlock *wanted, Buffer buffer)
{
	const ProbePurpose *purpose = &wanted->search->purpose;
	Relation			heap = wanted->search->probe.shape->heap;
	const PageRows	   *rows = wanted->search->rows;
	List			   *tuples = NIL;
	PageRoom			room;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (rows == NULL || rows->count == 0)
		tuples = heap_page_copy_rows(heap, buffer, wanted->tag,
									 purpose->snapshot);
	for (int i = 0; rows && i < rows->count; i++)
		tuples = list_concat(tuples,
							 heap_page_copy_rows(heap, buffer, rows->offsets[i],
												 purpose->snapshot));
	room = heap_page_room(buffer);
	UnlockReleaseBuffer(buffer);

	foreach_ptr(HeapTupleData, tuple, tuples)
		purpose->on_match(purpose->group, &(ProbeMatch){tuple, NULL, room});
}

/* Unpins the page, before any callback runs. */
static void
use_page(const WantedBlock *wanted, Buffer buffer)
{
	Search		 *search = wanted->search;
	MemoryContext caller = MemoryContextSwitchTo(row_of(wanted)->memory);

	if (wanted->of_index)
	{
		search->probe.pages_visited++;
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		search->target->ops->visit(&search->probe, BufferGetPage(buffer),
								   wanted->block, wanted->tag);
		UnlockReleaseBuffer(buffer);
	}
	else if (search->purpose.on_match && !search->probe.shape->index_only)
		report_rows(wanted, buffer);
	else
	{
		ReleaseBuffer(buffer);
		report_entry(wanted);
	}
	MemoryContextSwitchTo(caller);
}

/* Waits for the block, if need be, and takes its search on from there. */
static void
obtain_block(WantedBlock *wanted)
{
	ProbeTarget	 *target = wanted->search->target;
	ReadCounters *counters = wanted->of_index ? &target->counters->index :
												&target->counters->heap;
	uint64		  used_before = counters->used;
	Buffer buffer = block_reader_try_read(reader_of(wanted), wanted->block);

	if (wanted->is_claimed)
	{
		PageClaim claim = claim_of(wanted);

		ledger_add_page(target->set->ledger, &claim, buffer,
						counters->used > used_before ? counters : NULL);
	}

	if (buffer == InvalidBuffer)
		wanted->search->purpose.group->is_incomplete = true;
	else if (row_of(wanted)->is_abandoned)
		ReleaseBuffer(buffer);
	else
		use_page(wanted, buffer);
	forget_block(wanted);
}

static bool
is_all_visible(const WantedBlock *wanted)
{
	const ProbeTarget *target = wanted->search->target;
	Buffer			   map = InvalidBuffer;
	bool			   all_visible;

	target->counters->map_checks++;
	all_visible = VM_ALL_VISIBLE(target->shape->heap, wanted->block, &map);
	if (map != InvalidBuffer)
		ReleaseBuffer(map);
	return all_visible;
}

static void
put_in_flight(WantedBlock *wanted, bool is_new)
{
	ProbeTarget *target = wanted->search->target;
	BlockNumber *last = &target->last_request[wanted->of_index];

	/* A repeat, or the neighbour of the last block, shares its read. */
	if (is_new)
	{
		wanted->is_read = wanted->block != *last + 1;
		*last = wanted->block;
	}
	if (is_new && wanted->search->purpose.record == NULL)
		account_note_scans_read(target->set->ledger->account);
	else if (is_new)
	{
		PageClaim claim = claim_of(wanted);

		ledger_add_request(target->set->ledger, &claim);

		wanted->is_claimed = true;
	}
	queue_of(wanted)->reads += wanted->is_read;
	wanted->order = target->set->next_order++;
	dlist_push_tail(&queue_of(wanted)->in_flight, &wanted->in_flight);
}

/* Returns whether the block now has to be waited for. */
static bool
request_block(WantedBlock *wanted)
{
	BlockReader *reader = reader_of(wanted);
	int			 pending = block_reader_pending(reader);

	if (!wanted->of_index && wanted->search->probe.shape->index_only &&
		is_all_visible(wanted))
	{
		report_entry(wanted);
		forget_block(wanted);
	}
	else if (block_reader_request(reader, wanted->block) == InvalidBuffer)
	{
		put_in_flight(wanted, block_reader_pending(reader) > pending);
		return true;
	}
	else if (wanted->of_index || wanted->search->purpose.on_match)
		obtain_block(wanted);
	else
		forget_block(wanted);
	return false;
}

static inline WantedBlock *
first_in_backlog(const BlockQueue *queue)
{
	return pairingheap_is_empty(queue->backlog) ?
			   NULL :
			   pairingheap_container(WantedBlock, in_backlog,
									 pairingheap_first(queue->backlog));
}

/*
 * One leaf can name hundreds of table pages, and each takes memory.  So no more
 * leaves are looked at while earlier rows have that many left to be read.
 */
static bool
must_yield_to_table(const ProbeSet *set, const WantedBlock *wanted)
{
	return wanted->of_index && !row_of(wanted)->is_abandoned &&
		   set->table_pages.backlog_length >= MAX_KEYS_AHEAD &&
		   row_of(first_in_backlog(&set->table_pages))->number <=
			   row_of(wanted)->number;
}

static Permission
permission_for(const ProbeSet *set, const WantedBlock *wanted)
{
	const ProbeRow *row = row_of(wanted);
	PageClaim		claim = claim_of(wanted);
	Permission		permission;

	if (row->is_abandoned ||
		!read_policy_looks_ahead(set->ledger->account->policy))
		return READ_NEVER;
	if (must_yield_to_table(set, wanted))
		return READ_LATER;
	if (claim.record == NULL)
		return READ_NOW;

	/* Later rows' pages must not keep out those that are needed first. */
	permission = ledger_permits(set->ledger, &claim);
	return permission == READ_LATER && row->number <= set->current_row &&
				   ledger_room(set->ledger, &claim) > -set->depth ?
			   READ_NOW :
			   permission;
}

/* Returns whether any block has left the backlog. */
static bool
request_backlog(ProbeSet *set, BlockQueue *queue)
{
	BlockReader *unstarted = NULL;
	WantedBlock *wanted;
	bool		 has_moved = false;

	while (queue->reads < set->max_reads &&
		   (wanted = first_in_backlog(queue)) != NULL)
	{
		BlockReader *reader = reader_of(wanted);
		Permission	 permission = permission_for(set, wanted);

		if (permission == READ_LATER || (block_reader_room(reader) <= 0 &&
										 !dlist_is_empty(&queue->in_flight)))
			break;

		CHECK_FOR_INTERRUPTS();
		pairingheap_remove_first(queue->backlog);
		queue->backlog_length--;
		has_moved = true;
		if (permission == READ_NEVER)
		{
			wanted->search->purpose.group->is_incomplete = true;
			forget_block(wanted);
		}
		else if (request_block(wanted))
		{
			if (unstarted && unstarted != reader)
				block_reader_start(unstarted);
			unstarted = reader;
		}
	}
	if (unstarted)
		block_reader_start(unstarted);
	return has_moved;
}

/* Blocks that the kernel turns out to have take no place from those that it lacks. */
static void
free_places_of_cached_blocks(BlockQueue *queue, uint64 first_new)
{
	dlist_iter position;

	dlist_reverse_foreach(position, &queue->in_flight)
	{
		WantedBlock *wanted = dlist_container(WantedBlock, in_flight,
											  position.cur);

		if (wanted->order < first_new)
			break;
		if (wanted->is_read &&
			block_reader_is_free(reader_of(wanted), wanted->block))
		{
			wanted->is_read = false;
			queue->reads--;
		}
	}
}

/* Takes all probes as far as they get without waiting. */
void
probe_set_advance(ProbeSet *set, int64 current_row)
{
	bool has_moved = true;

	set->current_row = current_row;
	while (has_moved)
	{
		uint64 first_new = set->next_order;

		has_moved = request_backlog(set, &set->index_pages);
		has_moved |= request_backlog(set, &set->table_pages);
		free_places_of_cached_blocks(&set->index_pages, first_new);
		free_places_of_cached_blocks(&set->table_pages, first_new);
	}
}

static Search *
create_search(ProbeTarget *target, const ProbePurpose *purpose, int arguments)
{
	Search *search = MemoryContextAlloc(purpose->group->row->memory,
										offsetof(Search, arguments) +
											sizeof(NullableDatum) * arguments);

	*search = (Search){{.shape = target->shape,
						.prepared = target->prepared,
						.matches_left = purpose->max_matches,
						.arguments = search->arguments},
					   target,
					   *purpose,
					   InvalidBlockNumber};
	return search;
}

/* Like the index itself, a search finds nothing for a null key. */
static bool
has_null_argument(const ProbeShape *shape, const NullableDatum *arguments)
{
	for (int i = 0; i < shape->key_count + shape->ordering_count; i++)
	{
		if (arguments[i].isnull &&
			(i >= shape->key_count ||
			 !(shape->keys[i].sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL))))
			return true;
	}
	return false;
}

/* What the arguments point to has to last until the group is done. */
void
probe_begin(ProbeTarget *target, const NullableDatum *arguments,
			const ProbePurpose *purpose)
{
	int count = target->shape->key_count + target->shape->ordering_count;
	MemoryContext caller;
	Search		 *search;

	if (has_null_argument(target->shape, arguments))
		return;
	if (target->prepared == NULL)
	{
		purpose->group->is_incomplete = true;
		return;
	}

	caller = MemoryContextSwitchTo(purpose->group->row->memory);
	search = create_search(target, purpose, count);
	memcpy(search->arguments, arguments, sizeof(NullableDatum) * count);
	target->counters->keys_probed++;
	target->ops->begin(&search->probe);
	purpose->group->is_incomplete |= search->probe.matches_left <= 0;
	MemoryContextSwitchTo(caller);
}

PageRows *
page_rows_create(BlockNumber block, const OffsetNumber *offsets, int count)
{
	PageRows *rows =
		palloc(offsetof(PageRows, offsets) + sizeof(OffsetNumber) * count);

	rows->block = block;
	rows->count = count;
	memcpy(rows->offsets, offsets, sizeof(OffsetNumber) * count);
	return rows;
}

/* Loads a table page, whose rows are the matches.  They have to last until the group is done. */
void
probe_fetch(ProbeTarget *target, const PageRows *rows,
			const ProbePurpose *purpose)
{
	Search *search = create_search(target, purpose, 0);

	search->rows = rows;
	if (BlockNumberIsValid(rows->block))
		want_block(search, rows->block, InvalidOffsetNumber, false, NULL);
}

/*
 * Would another row's probes help to keep the device busy?  A new one takes a
 * read or two to reach the table, so that queue must not have run dry by then.
 * And half as many pages again must be allowed, for the rows to be finished.
 */
bool
probe_set_has_room(const ProbeSet *set, bool for_certain_row)
{
	PageClaim guess = {.is_certain = for_certain_row};
	PageClaim sure = {.is_certain = true, .is_sure = true};
	int unfinished = set->index_pages.reads + set->table_pages.backlog_length;

	return set->index_pages.reads < set->max_reads &&
		   set->index_pages.backlog_length == 0 &&
		   set->table_pages.backlog_length < set->max_reads &&
		   set->table_pages.blocks < MAX_KEYS_AHEAD &&
		   ledger_room(set->ledger,
					   set->ledger->guessed > 0 || !for_certain_row ?
						   &guess :
						   &sure) > unfinished / 2;
}

static inline WantedBlock *
first_in_flight(BlockQueue *queue)
{
	return dlist_is_empty(&queue->in_flight) ?
			   NULL :
			   dlist_head_element(WantedBlock, in_flight, &queue->in_flight);
}

/* The block whose read began first, in either queue.  NULL if there is none. */
static WantedBlock *
next_arrival(ProbeSet *set)
{
	WantedBlock *of_index = first_in_flight(&set->index_pages);
	WantedBlock *of_table = first_in_flight(&set->table_pages);

	if (of_index == NULL ||
		(of_table && set->table_pages.blocks >= MAX_KEYS_AHEAD))
		return of_table;
	if (of_table == NULL)
		return must_yield_to_table(set, of_index) ? NULL : of_index;

	/* A stream starts its reads when awaited: let requests gather until their turn. */
	if (!read_policy_advises(set->ledger->account->policy))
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

bool
probe_set_is_idle(const ProbeSet *set)
{
	return set->index_pages.blocks + set->table_pages.blocks == 0;
}

/*
 * Waits for the oldest read, and goes on from it.  Returns false if there is
 * none, so that whatever is left has to wait for the statement.
 */
bool
probe_set_wait(ProbeSet *set)
{
	WantedBlock *wanted = next_arrival(set);

	CHECK_FOR_INTERRUPTS();
	if (wanted == NULL)
		return false;

	dlist_delete(&wanted->in_flight);
	queue_of(wanted)->reads -= wanted->is_read;
	obtain_block(wanted);
	probe_set_advance(set, set->current_row);
	return true;
}

static void
for_each_reader(ProbeSet *set, void (*action)(BlockReader *))
{
	foreach_ptr(ProbeTarget, target, set->targets)
	{
		action(target->readers[false]);
		if (target->readers[true])
			action(target->readers[true]);
	}
}

void
probe_set_release_pins(ProbeSet *set)
{
	for_each_reader(set, block_reader_release_pins);
}

static void
write_off_reads(ProbeSet *set, BlockQueue *queue)
{
	dlist_iter position;

	dlist_foreach(position, &queue->in_flight)
	{
		WantedBlock *wanted = dlist_container(WantedBlock, in_flight,
											  position.cur);
		PageClaim	 claim = claim_of(wanted);

		if (wanted->is_claimed)
			ledger_add_page(set->ledger, &claim, InvalidBuffer, NULL);
	}
}

/* Gives up all probes.  The set's memory and that of its rows may then be freed. */
void
probe_set_end(ProbeSet *set)
{
	write_off_reads(set, &set->index_pages);
	write_off_reads(set, &set->table_pages);
	for_each_reader(set, block_reader_reset);
}
