/*
 * trial_params.c
 *	  The values of $1, $2, ... in a statement from a log or pg_stat_statements.
 *
 * pg_stat_statements puts $n in the place of every constant, so its texts often
 * cannot be prepared: "interval $1" is a syntax error, and date_trunc($1, t)
 * does not match GROUP BY date_trunc($2, t).  So each $n is parsed as an empty
 * string, and becomes a Const during analysis.  No value is ever parsed as SQL,
 * and the plan is the one that a prepared statement's custom plan would be.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/scanner.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "admin/trial_params.h"

/* The lexer's code for $n.  See the note on token numbers in scanner.h. */
#define PARAM_TOKEN 267

StaticAssertDecl(sizeof(ParamRef) <= sizeof(A_Const),
				 "a ParamRef overwrites an A_Const");

/* A string takes its type from its context, as a quoted constant does. */
static Const *
make_value(Datum value, bool is_null, Oid type)
{
	int16 length;
	bool  by_value;

	if (TypeCategory(type) == TYPCATEGORY_STRING)
	{
		Oid	 output;
		bool is_varlena;

		getTypeOutputInfo(type, &output, &is_varlena);
		if (!is_null)
			value = CStringGetDatum(OidOutputFunctionCall(output, value));
		type = UNKNOWNOID;
	}
	get_typlenbyval(type, &length, &by_value);
	if (length == -1 && !is_null)
		value = PointerGetDatum(PG_DETOAST_DATUM(value));
	return makeConst(type, -1, get_typcollation(type), length, value, is_null,
					 by_value);
}

static List *
values_of_array(ArrayType *array)
{
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	List		 *values = NIL;
	Datum		  value;
	bool		  is_null;

	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("params must not be a multidimensional array"),
				errhint("Pass an array as one value with ROW(ARRAY[1, 2])."));
	while (array_iterate(elements, &value, &is_null))
		values = lappend(values,
						 make_value(value, is_null, ARR_ELEMTYPE(array)));
	return values;
}

static List *
values_of_row(HeapTupleHeader row)
{
	TupleDesc row_type = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row),
												HeapTupleHeaderGetTypMod(row));
	List	 *values = NIL;

	for (int i = 0; i < row_type->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(row_type, i);
		bool			  is_null;
		Datum			  value = GetAttributeByNum(row, i + 1, &is_null);

		if (!field->attisdropped)
			values = lappend(values,
							 make_value(value, is_null, field->atttypid));
	}
	ReleaseTupleDesc(row_type);
	return values;
}

List *
params_from_datum(Datum params, Oid type)
{
	/* An array constant without a cast, such as '{1,2}', arrives as text. */
	if (type == TEXTOID && TextDatumGetCString(params)[0] == '{')
		return values_of_array(DatumGetArrayTypeP(
			OidInputFunctionCall(F_ARRAY_IN, TextDatumGetCString(params),
								 TEXTOID, -1)));
	if (type_is_array_domain(type))
		return values_of_array(DatumGetArrayTypeP(params));
	if (type_is_rowtype(type))
		return values_of_row(DatumGetHeapTupleHeader(params));
	return list_make1(make_value(params, false, type));
}

/* One $n in the text. */
typedef struct Reference
{
	int	 number;
	int	 location;
	int	 start; /* the grammar locates a negated constant at its minus sign */
	bool restored;
} Reference;

/* Those outside strings and comments, in order. */
static List *
find_references(const char *text)
{
	core_yy_extra_type lexer_state;
	core_yyscan_t	   lexer = scanner_init(text, &lexer_state, &ScanKeywords,
											ScanKeywordTokens);
	core_YYSTYPE	   value;
	YYLTYPE			   location;
	int				   minus = -1;
	int				   token;
	List			  *references = NIL;

	while ((token = core_yylex(&value, &location, lexer)) != 0)
	{
		if (token == PARAM_TOKEN)
		{
			Reference *reference = palloc_object(Reference);

			if (value.ival < 1)
				ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
						errmsg("there is no parameter $%d", value.ival));
			*reference = (Reference){value.ival, location,
									 minus >= 0 ? minus : location};
			references = lappend(references, reference);
		}
		if (token != '(')
			minus = token == '-' ? location : -1;
	}
	scanner_finish(lexer);
	return references;
}

int
params_needed(const char *text)
{
	List *references = find_references(text);
	int	  highest = 0;

	foreach_ptr(Reference, reference, references)
		highest = Max(highest, reference->number);
	return highest;
}

static int
compare_locations(const void *constant, const void *cell)
{
	int		   location = ((const A_Const *) constant)->location;
	Reference *reference = lfirst((const ListCell *) cell);

	return (location > reference->location) - (location < reference->start);
}

/* The raw walker cannot replace a node, so this overwrites it. */
static bool
restore_references(Node *node, List *references)
{
	ListCell *cell = NULL;

	/* Analysis takes JSON_TABLE's path for an A_Const without looking. */
	if (node == NULL || IsA(node, JsonTablePathSpec))
		return false;
	if (IsA(node, A_Const))
		cell = bsearch(node, list_head(references), list_length(references),
					   sizeof(ListCell), compare_locations);
	if (cell != NULL)
	{
		Reference *reference = lfirst(cell);
		ParamRef   param = {T_ParamRef, reference->number, reference->location};

		memcpy(node, &param, sizeof(ParamRef));
		reference->restored = true;
	}
	return raw_expression_tree_walker(node, restore_references, references);
}

bool
params_can_be_in(const Node *statement)
{
	return IsA(statement, SelectStmt) || IsA(statement, InsertStmt) ||
		   IsA(statement, UpdateStmt) || IsA(statement, DeleteStmt) ||
		   IsA(statement, MergeStmt);
}

List *
params_parse_query(const char *text)
{
	List *references = find_references(text);
	char *masked = pstrdup(text);
	List *statements;

	/* The length stays the same, so that errors point to the right place. */
	foreach_ptr(Reference, reference, references)
	{
		char *start = masked + reference->location;

		memset(start + 1, ' ', strspn(start + 1, "0123456789"));
		start[0] = start[1] = '\'';
	}
	statements = pg_parse_query(masked);
	if (references == NIL)
		return statements;

	foreach_node(RawStmt, statement, statements)
	{
		if (!params_can_be_in(statement->stmt))
			return statements;
		restore_references(statement->stmt, references);
	}
	foreach_ptr(Reference, reference, references)
		if (!reference->restored)
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("parameter $%d is not allowed in this position",
						   reference->number),
					errhint("Write its value into the statement."));
	return statements;
}

static Node *
value_for_reference(ParseState *parser, ParamRef *reference)
{
	List  *values = parser->p_ref_hook_state;
	Const *value =
		copyObject(list_nth_node(Const, values, reference->number - 1));

	value->location = reference->location;
	return (Node *) value;
}

void
params_setup_parser(ParseState *parser, void *values)
{
	parser->p_paramref_hook = value_for_reference;
	parser->p_ref_hook_state = values;
}
