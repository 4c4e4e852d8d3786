/*
 * gist_probe.c
 *	  The steps of a probe in a GiST index.
 *
 * It takes one page at a time, in the real scan's order, and searches no page
 * after it has the matches that are wanted.  Reads overlap because many probes
 * run together.
 */
#include "postgres.h"

#include "access/gist_private.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "am/gist_probe.h"
#include "am/index_page.h"
#include "listed.h"

/*
 * Ends a walk in a circle of damaged links.  The real scan reads the rest of a
 * longer search faster by itself, many pages at a time.
 */
#define MAX_PAGES_VISITED 32

/* A page to be searched, or a match that is waiting for nearer ones. */
typedef struct Pending
{
	pairingheap_node	 node;
	ItemPointerData		 tid;
	bool				 is_match;
	IndexOrderByDistance distances[FLEXIBLE_ARRAY_MEMBER];
} Pending;

typedef struct Search
{
	MemoryContext memory;
	pairingheap	 *queue;
} Search;

typedef struct GistTarget
{
	GISTSTATE *support;

	/* One for each key and ordering, since a function may cache its argument. */
	FmgrInfo functions[FLEXIBLE_ARRAY_MEMBER];
} GistTarget;

static bool
is_listed(const ProbeShape *shape)
{
	for (int i = 0; i < shape->key_count + shape->ordering_count; i++)
	{
		bool	   is_key = i < shape->key_count;
		AttrNumber column = is_key ?
								shape->keys[i].sk_attno :
								shape->orderings[i - shape->key_count].sk_attno;
		Oid		   function = index_getprocid(shape->index, column,
										  is_key ? GIST_CONSISTENT_PROC :
													   GIST_DISTANCE_PROC);
		Oid		   type = shape->index->rd_opcintype[column - 1];

		if (IsPolymorphicType(type))
			type = TupleDescAttr(RelationGetDescr(shape->index), column - 1)
					   ->atttypid;
		if (!OidIsValid(function) ||
			!support_function_is_listed(function, type))
			return false;
	}
	return true;
}

static void *
prepare(const ProbeShape *shape)
{
	GistTarget *target =
		palloc(offsetof(GistTarget, functions) +
			   sizeof(FmgrInfo) * (shape->key_count + shape->ordering_count));
	GISTSTATE *support = target->support = initGISTstate(shape->index);

	support->tempCxt = createTempGistContext();
	for (int i = 0; i < shape->key_count; i++)
		fmgr_info_copy(&target->functions[i],
					   &support->consistentFn[shape->keys[i].sk_attno - 1],
					   CurrentMemoryContext);
	for (int i = 0; i < shape->ordering_count; i++)
		fmgr_info_copy(&target->functions[shape->key_count + i],
					   &support->distanceFn[shape->orderings[i].sk_attno - 1],
					   CurrentMemoryContext);
	return target;
}

/* Ties have to come out as they do in the real scan's queue. */
static int
comes_sooner(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	const ProbeShape *shape = arg;
	const Pending	 *left = (const Pending *) a;
	const Pending	 *right = (const Pending *) b;
	int				  order = 0;

	for (int i = 0; order == 0 && i < shape->ordering_count; i++)
	{
		order = right->distances[i].isnull - left->distances[i].isnull;
		if (order == 0)
			order = float8_cmp_internal(right->distances[i].value,
										left->distances[i].value);
	}
	return order != 0 ? order : left->is_match - right->is_match;
}

static void
begin(Probe *probe)
{
	Search *search = palloc_object(Search);

	search->memory = AllocSetContextCreate(CurrentMemoryContext,
										   "prefetch_scan GiST probe",
										   ALLOCSET_SMALL_SIZES);
	search->queue = pairingheap_allocate(comes_sooner, (void *) probe->shape);
	probe->state = search;
	probe_want_page(probe, GIST_ROOT_BLKNO, 0);
}

/* Calls a consistent or distance function.  Returns false if the key is null. */
static bool
call_support(const Probe *probe, int argument, const ScanKeyData *key,
			 Page page, OffsetNumber offset, Datum *result)
{
	GistTarget *target = probe->prepared;
	GISTSTATE  *support = target->support;
	IndexTuple	tuple = (IndexTuple) PageGetItem(page,
												 PageGetItemId(page, offset));
	bool		is_null;
	bool		recheck = false;
	GISTENTRY	entry;
	Datum stored = index_getattr(tuple, key->sk_attno, support->leafTupdesc,
								 &is_null);

	if (is_null || (key->sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL)))
		return !is_null;
	gistdentryinit(support, key->sk_attno - 1, &entry, stored,
				   probe->shape->index, page, offset, false, false);
	*result = FunctionCall5Coll(&target->functions[argument], key->sk_collation,
								PointerGetDatum(&entry),
								probe->arguments[argument].value,
								Int16GetDatum(key->sk_strategy),
								ObjectIdGetDatum(key->sk_subtype),
								PointerGetDatum(&recheck));
	return true;
}

static bool
is_consistent(const Probe *probe, Page page, OffsetNumber offset)
{
	for (int i = 0; i < probe->shape->key_count; i++)
	{
		const ScanKeyData *key = &probe->shape->keys[i];
		Datum			   passes = BoolGetDatum(true);
		bool has_value = call_support(probe, i, key, page, offset, &passes);

		/* An inner key does not tell whether there are nulls below it. */
		if (key->sk_flags & SK_SEARCHNULL ? has_value && GistPageIsLeaf(page) :
											!has_value || !DatumGetBool(passes))
			return false;
	}
	return true;
}

static void
enqueue(Probe *probe, Page page, OffsetNumber offset, ItemPointer tid)
{
	const ProbeShape *shape = probe->shape;
	Search			 *search = probe->state;
	Pending			 *pending = MemoryContextAlloc(search->memory,
												   offsetof(Pending, distances) +
													   sizeof(IndexOrderByDistance) *
														   shape->ordering_count);

	pending->tid = *tid;
	pending->is_match = GistPageIsLeaf(page);
	for (int i = 0; i < shape->ordering_count; i++)
	{
		Datum distance = Float8GetDatum(0);

		pending->distances[i].isnull =
			!call_support(probe, shape->key_count + i, &shape->orderings[i],
						  page, offset, &distance);
		pending->distances[i].value = DatumGetFloat8(distance);
	}
	pairingheap_add(search->queue, &pending->node);
}

/* Returns false if the real scan would not go on from here as we would. */
static bool
search_page(Probe *probe, Page page)
{
	const GISTPageOpaqueData *opaque =
		index_page_special(page, sizeof(GISTPageOpaqueData));
	MemoryContext scratch = ((GistTarget *) probe->prepared)->support->tempCxt;

	if (opaque == NULL || GistFollowRight(page))
		return false;
	if (GistPageIsDeleted(page))
		return true;

	for (OffsetNumber offset = FirstOffsetNumber;
		 offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		Size	   size;
		IndexTuple tuple = index_page_item(page, offset, sizeof(IndexTupleData),
										   &size);
		MemoryContext caller;

		if (tuple == NULL || IndexTupleSize(tuple) != size ||
			ItemPointerGetOffsetNumberNoCheck(&tuple->t_tid) ==
				TUPLE_IS_INVALID)
			return false;
		if (ItemIdIsDead(PageGetItemId(page, offset)))
			continue;

		caller = MemoryContextSwitchTo(scratch);
		if (is_consistent(probe, page, offset))
		{
			if (GistPageIsLeaf(page) && probe->shape->ordering_count == 0)
				probe_found_match(probe, &tuple->t_tid, NULL, 0);
			else
				enqueue(probe, page, offset, &tuple->t_tid);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	return true;
}

/* Reports the matches that precede the next page.  Returns whether it named one. */
static bool
name_next_page(Probe *probe)
{
	Search *search = probe->state;

	while (!pairingheap_is_empty(search->queue) && probe->matches_left > 0)
	{
		Pending *next = (Pending *) pairingheap_remove_first(search->queue);

		if (!next->is_match)
		{
			probe_want_page(probe, ItemPointerGetBlockNumberNoCheck(&next->tid),
							0);
			return true;
		}
		probe_found_match(probe, &next->tid, NULL, 0);
	}
	return false;
}

static void
visit(Probe *probe, Page page, BlockNumber block, uint32 tag)
{
	Search *search = probe->state;

	if (probe->matches_left <= 0 || probe->pages_visited > MAX_PAGES_VISITED ||
		!search_page(probe, page) || !name_next_page(probe))
		MemoryContextDelete(search->memory);
}

const ProbeOps gist_probe_ops = {is_listed, prepare, begin, visit};
