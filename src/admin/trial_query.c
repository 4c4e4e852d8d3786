/*
 * trial_query.c
 *	  The statement that a user asks to have measured: its checks and analysis.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "admin/digest.h"
#include "admin/trial_params.h"
#include "admin/trial_query.h"

#define COMPARE_NAME "prefetch_scan_compare"
#define SHORT_FORM_ARGUMENTS 3

/* The short or long form of prefetch_scan_compare(), beside the function called. */
static Oid
find_compare(FunctionCallInfo fcinfo, bool long_form)
{
	Oid		   types[] = {long_form ? VARCHAROID : TEXTOID, BOOLOID, INT4OID,
				   ANYCOMPATIBLEOID, BOOLOID};
	oidvector *signature = buildoidvector(types, long_form ?
													 lengthof(types) :
													 SHORT_FORM_ARGUMENTS);

	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid,
						   CStringGetDatum(COMPARE_NAME),
						   PointerGetDatum(signature),
						   ObjectIdGetDatum(
							   get_func_namespace(fcinfo->flinfo->fn_oid)));
}

/* One grant, on the short form, governs all functions that run a statement. */
static void
check_rights(FunctionCallInfo fcinfo, bool cold)
{
	if (PG_NARGS() > SHORT_FORM_ARGUMENTS &&
		object_aclcheck(ProcedureRelationId, find_compare(fcinfo, false),
						GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, COMPARE_NAME);
	if (cold && !superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be superuser to compare with cold caches"),
				errdetail("Evicting a table slows down everyone who uses it."));
}

static int
errdetail_if_outdated(const TrialQuery *query)
{
	return query->outdated ?
			   errdetail("That needs ALTER EXTENSION prefetch_scan UPDATE.") :
			   0;
}

void
trial_query_refuse_write(const TrialQuery *query, const char *what)
{
	ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("%s cannot run %s", query->caller, what),
			errhint("Pass writes => true to run it and roll it back."),
			errdetail_if_outdated(query));
}

static void
refuse_utility(const TrialQuery *query, const char *what)
{
	ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("%s cannot run %s", query->caller, what),
			errhint("Pass a SELECT, INSERT, UPDATE, DELETE or MERGE."));
}

static void
check_value_count(const TrialQuery *query, int given)
{
	int needed = params_needed(query->text);

	if (given < needed)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
			errmsg("there is no parameter $%d", given + 1),
			errhint(
				"Pass a value for each parameter up to $%d, as in params => ROW(42, 'text').",
				needed),
			errdetail_if_outdated(query));
	if (given > needed)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("params has a value for $%d, which the statement lacks",
					   given));
}

static RawStmt *
parse_one_statement(const TrialQuery *query)
{
	List	*statements = params_parse_query(query->text);
	RawStmt *statement;

	if (list_length(statements) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s needs exactly one statement, but got %d",
					   query->caller, list_length(statements)));
	statement = linitial_node(RawStmt, statements);
	if (!params_can_be_in(statement->stmt))
		refuse_utility(query, CreateCommandName(statement->stmt));
	if (!IsA(statement->stmt, SelectStmt) && !query->writes)
		trial_query_refuse_write(query, CreateCommandName(statement->stmt));
	return statement;
}

typedef struct ErrorLocator
{
	const char *text;
	bool		has_values;
} ErrorLocator;

/* Make an error's position refer to the query, not to the call around it. */
static void
locate_error(void *argument)
{
	ErrorLocator *locator = argument;
	int			  position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(locator->text);
	if (locator->has_values && (geterrcode() == ERRCODE_AMBIGUOUS_FUNCTION ||
								geterrcode() == ERRCODE_UNDEFINED_FUNCTION))
		errhint(
			"If a parameter has the wrong type, pass each value with its own, as in params => ROW(42, 'text', date '2025-01-31').");
}

static List *
analyze(const TrialQuery *query, List *values)
{
	ErrorLocator		 locator = {query->text, values != NIL};
	ErrorContextCallback callback = {error_context_stack, locate_error,
									 &locator};
	RawStmt				*statement;
	List				*trees;

	error_context_stack = &callback;
	statement = parse_one_statement(query);
	check_value_count(query, list_length(values));
	trees = pg_analyze_and_rewrite_withcb(statement, query->text,
										  params_setup_parser, values, NULL);
	error_context_stack = callback.previous;

	foreach_node(Query, tree, trees)
	{
		/* A rule's NOTIFY would be rolled back unsent. */
		if (tree->commandType == CMD_UTILITY && !tree->canSetTag)
			trees = foreach_delete_current(trees, tree);
		else if (tree->commandType == CMD_UTILITY)
			refuse_utility(query, "SELECT INTO");
		else if (tree->hasModifyingCTE && !query->writes)
			trial_query_refuse_write(query, "a data-modifying WITH query");
		else if (tree->rowMarks != NIL && !query->writes)
			trial_query_refuse_write(query, CreateCommandName((Node *) tree));
		else
			digest_expose_sort_keys(tree);
	}
	return trees;
}

TrialQuery
trial_query_from_call(FunctionCallInfo fcinfo)
{
	bool	   is_short = PG_NARGS() == SHORT_FORM_ARGUMENTS;
	int		   params = PG_NARGS() - 2;
	int		   writes = PG_NARGS() - 1;
	List	  *values = NIL;
	TrialQuery query;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) ||
		(!is_short && PG_ARGISNULL(writes)))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("query, cold and writes must not be null"));
	query = (TrialQuery){
		.caller = get_func_name(fcinfo->flinfo->fn_oid),
		.text = text_to_cstring(PG_GETARG_TEXT_PP(0)),
		.cold = PG_GETARG_BOOL(1),
		.writes = !is_short && PG_GETARG_BOOL(writes),
		.outdated = !OidIsValid(find_compare(fcinfo, true)),
	};
	check_rights(fcinfo, query.cold);

	if (!is_short && !PG_ARGISNULL(params))
		values = params_from_datum(PG_GETARG_DATUM(params),
								   get_fn_expr_argtype(fcinfo->flinfo, params));
	query.trees = analyze(&query, values);
	return query;
}
