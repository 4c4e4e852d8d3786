/*
 * gist_probe.c
 *	  The steps of a probe in a GiST index.
 *
 * An operator class's functions may raise an error, and trust the keys on a page.
 * So a probe calls them only for the entries that the real scan is certain to
 * test.  It takes one page at a time, in that scan's order, and searches no page
 * after it has the matches that are certain to be wanted.  Reads overlap because
 * many probes run together.
 */
#include "postgres.h"

#include "access/gist_private.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

#include "am/gist_probe.h"
#include "am/index_page.h"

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
	int certain_left; /* matches that the real scan will still ask for */
} Search;

static bool
may_fail(const ProbeShape *shape)
{
	return true;
}

static void *
prepare(const ProbeShape *shape)
{
	GISTSTATE *support;

	if (shape->certain_matches <= 0)
		return NULL;
	support = initGISTstate(shape->index);
	support->tempCxt = createTempGistContext();
	for (int i = 0; i < shape->ordering_count; i++)
	{
		if (!OidIsValid(
				support->distanceFn[shape->orderings[i].sk_attno - 1].fn_oid))
			return NULL;
	}
	return support;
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
	search->certain_left = probe->shape->certain_matches;
	probe->state = search;
	probe_want_page(probe, GIST_ROOT_BLKNO, 0);
}

/* Calls a consistent or distance function.  Returns false if the key is null. */
static bool
call_support(const Probe *probe, FmgrInfo *functions, const ScanKeyData *key,
			 Datum argument, Page page, OffsetNumber offset, Datum *result)
{
	GISTSTATE *support = probe->prepared;
	IndexTuple tuple = (IndexTuple) PageGetItem(page,
												PageGetItemId(page, offset));
	bool	   is_null;
	bool	   recheck = false;
	GISTENTRY  entry;
	Datum stored = index_getattr(tuple, key->sk_attno, support->leafTupdesc,
								 &is_null);

	if (is_null || (key->sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL)))
		return !is_null;
	gistdentryinit(support, key->sk_attno - 1, &entry, stored,
				   probe->shape->index, page, offset, false, false);
	*result = FunctionCall5Coll(&functions[key->sk_attno - 1],
								key->sk_collation, PointerGetDatum(&entry),
								argument, Int16GetDatum(key->sk_strategy),
								ObjectIdGetDatum(key->sk_subtype),
								PointerGetDatum(&recheck));
	return true;
}

static bool
is_consistent(const Probe *probe, Page page, OffsetNumber offset)
{
	GISTSTATE *support = probe->prepared;

	for (int i = 0; i < probe->shape->key_count; i++)
	{
		const ScanKeyData *key = &probe->shape->keys[i];
		Datum			   passes = BoolGetDatum(true);
		bool has_value = call_support(probe, support->consistentFn, key,
									  probe->arguments[i].value, page, offset,
									  &passes);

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
	GISTSTATE		 *support = probe->prepared;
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
			!call_support(probe, support->distanceFn, &shape->orderings[i],
						  probe->arguments[shape->key_count + i].value, page,
						  offset, &distance);
		pending->distances[i].value = DatumGetFloat8(distance);
	}
	pairingheap_add(search->queue, &pending->node);
}

static void
report_match(Probe *probe, ItemPointer tid)
{
	((Search *) probe->state)->certain_left--;
	probe_found_match(probe, tid);
}

/* Returns false if the real scan would not go on from here as we would. */
static bool
search_page(Probe *probe, Page page)
{
	const GISTPageOpaqueData *opaque =
		index_page_special(page, sizeof(GISTPageOpaqueData));
	MemoryContext scratch = ((GISTSTATE *) probe->prepared)->tempCxt;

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
				report_match(probe, &tuple->t_tid);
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

	while (!pairingheap_is_empty(search->queue) &&
		   (search->certain_left > 0 || probe->matches_left > 0))
	{
		Pending *next = (Pending *) pairingheap_remove_first(search->queue);

		if (!next->is_match)
		{
			probe_want_page(probe, ItemPointerGetBlockNumberNoCheck(&next->tid),
							0);
			return true;
		}
		report_match(probe, &next->tid);
	}
	return false;
}

/* A page that is likely but not certain to be needed is only loaded. */
static void
visit(Probe *probe, Page page, BlockNumber block, uint32 tag)
{
	Search *search = probe->state;

	if (search->certain_left <= 0 || probe->pages_visited > MAX_PAGES_VISITED ||
		!search_page(probe, page) || !name_next_page(probe))
		MemoryContextDelete(search->memory);
}

const ProbeOps gist_probe_ops = {may_fail, prepare, begin, visit};
