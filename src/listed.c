/*
 * listed.c
 *	  The list of what may run early, or twice.
 *
 * It names kinds of expression, and admits built-in functions over the types
 * that it names.  Anything else may run a user's code: a domain's CHECK hides
 * behind jsonb_populate_record() and JSON_VALUE, a query behind table_to_xml(),
 * and a notice behind to_tsvector().
 *
 * The support functions of operator classes are on it if they are written in C,
 * since an index cannot be searched without them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "listed.h"

static bool
is_time_type(Oid type)
{
	return type == DATEOID || type == TIMEOID || type == TIMETZOID ||
		   type == TIMESTAMPOID || type == TIMESTAMPTZOID ||
		   type == INTERVALOID;
}

/* A value of a domain has passed its checks.  Making one is not on the list. */
static bool
type_is_listed(Oid type)
{
	switch (type)
	{
		case BOOLOID:
		case CHAROID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case TIDOID:
		case FLOAT4OID:
		case FLOAT8OID:
		case NUMERICOID:
		case NAMEOID:
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case BYTEAOID:
		case BITOID:
		case VARBITOID:
		case UUIDOID:
		case JSONOID:
		case JSONBOID:
		case JSONPATHOID:
		case INETOID:
		case CIDROID:
		case MACADDROID:
		case MACADDR8OID:
		case PG_LSNOID:
		case POINTOID:
		case BOXOID:
		case CIRCLEOID:
		case POLYGONOID:
		case INT4RANGEOID:
		case INT8RANGEOID:
		case NUMRANGEOID:
		case DATERANGEOID:
		case TSRANGEOID:
		case TSTZRANGEOID:
			return true;
		default:
			break;
	}
	if (is_time_type(type) || type_is_enum(type))
		return true;
	if (OidIsValid(get_element_type(type)))
		return type_is_listed(get_element_type(type));
	return getBaseType(type) != type && type_is_listed(getBaseType(type));
}

/* Those for arrays, ranges and records call the elements', which may be anyone's. */
bool
support_function_is_listed(Oid function, Oid type)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid language = row ? ((Form_pg_proc) GETSTRUCT(row))->prolang : InvalidOid;

	if (row)
		ReleaseSysCache(row);
	if (language != INTERNALlanguageId)
		return language == ClanguageId;

	/* A B-tree keeps names as C strings. */
	return type_is_listed(type) || type == CSTRINGOID || type == TSVECTOROID;
}

/*
 * Most stable functions read catalogs or run queries; these read settings at most.
 * One that takes values of any type may look for a user's cast, as to_json() does.
 */
static int
traits_of_stable_function(Form_pg_proc form)
{
	bool takes_time = false;

	switch (form->oid)
	{
		case F_NOW:
		case F_TRANSACTION_TIMESTAMP:
		case F_STATEMENT_TIMESTAMP:
			return 0;
		case F_CURRENT_SETTING_TEXT:
		case F_CURRENT_SETTING_TEXT_BOOL:
		case F_TO_DATE:
		case F_TO_TIMESTAMP_TEXT_TEXT:
		case F_CONCAT:
		case F_CONCAT_WS:
			return READS_SETTINGS;
		default:
			break;
	}
	for (int i = 0; i < form->pronargs; i++)
	{
		if (!type_is_listed(form->proargtypes.values[i]))
			return IS_UNLISTED;
		takes_time |= is_time_type(form->proargtypes.values[i]);
	}
	return takes_time ? READS_SETTINGS : IS_UNLISTED;
}

static int
traits_of_call(Oid function)
{
	HeapTuple	 row;
	Form_pg_proc form;
	int			 traits = 0;

	/* Stock checked the right to call it when it began, perhaps as another role. */
	if (function >= FirstUnpinnedObjectId ||
		object_aclcheck(ProcedureRelationId, function, GetUserId(),
						ACL_EXECUTE) != ACLCHECK_OK ||
		(row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function))) == NULL)
		return IS_UNLISTED;

	form = (Form_pg_proc) GETSTRUCT(row);
	if (function == F_GEN_RANDOM_UUID || is_uuidv4(function))
		traits = DRAWS_UUID;
	else if (form->provolatile == PROVOLATILE_VOLATILE ||
			 form->prolang != INTERNALlanguageId)
		traits = IS_UNLISTED;
	else if (form->provolatile == PROVOLATILE_STABLE)
		traits = traits_of_stable_function(form);

	traits |= (form->proleakproof ? 0 : MAY_LEAK) |
			  (form->proretset ? RETURNS_SET : 0) |
			  (form->procost > 1 ? IS_COSTLY : 0);
	ReleaseSysCache(row);
	return traits;
}

/* Input and output are stable where they depend on DateStyle and the like. */
static int
traits_of_conversion(Oid from, Oid to)
{
	Oid	 output;
	Oid	 input;
	Oid	 parameter;
	bool is_varlena;

	/* An array's input function would check its elements against their domain. */
	if (to >= FirstUnpinnedObjectId && !type_is_enum(to))
		return IS_UNLISTED;

	getTypeOutputInfo(from, &output, &is_varlena);
	getTypeInputInfo(to, &input, &parameter);
	return MAY_LEAK |
		   (func_volatile(output) != PROVOLATILE_IMMUTABLE ||
					func_volatile(input) != PROVOLATILE_IMMUTABLE ||
					from == FLOAT4OID || from == FLOAT8OID || from == BYTEAOID ?
				READS_SETTINGS :
				0);
}

/* A row that stock would have rejected could make these take seconds, and a gigabyte. */
static bool
has_unknown_cost(const FuncExpr *call)
{
	switch (call->funcid)
	{
		case F_REPEAT:
		case F_LPAD_TEXT_INT4_TEXT:
		case F_RPAD_TEXT_INT4_TEXT:
		case F_ARRAY_FILL_ANYELEMENT__INT4:
		case F_ARRAY_FILL_ANYELEMENT__INT4__INT4:
			return !IsA(lsecond(call->args), Const);
		default:
			return call->funcid == F_FACTORIAL;
	}
}

/* Of the node itself, apart from its operands. */
static int
traits_of_node(Node *node)
{
	switch (nodeTag(node))
	{
		case T_Const:
		case T_Var:
		case T_Param:
		case T_Aggref:
		case T_SubPlan:
		case T_BoolExpr:
		case T_RelabelType:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_ArrayExpr:
			return 0;
		case T_MinMaxExpr:
		case T_ArrayCoerceExpr:
			return MAY_LEAK;
		case T_SubscriptingRef:
			return ((SubscriptingRef *) node)->refassgnexpr ? IS_UNLISTED :
															  MAY_LEAK;
		case T_SQLValueFunction:
			if (((SQLValueFunction *) node)->op == SVFOP_CURRENT_TIMESTAMP)
				return 0;
			return ((SQLValueFunction *) node)->op == SVFOP_CURRENT_SCHEMA ?
					   IS_UNLISTED :
					   READS_SETTINGS;
		case T_FuncExpr:
			return has_unknown_cost((FuncExpr *) node) ?
					   IS_UNLISTED :
					   traits_of_call(((FuncExpr *) node)->funcid);
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return traits_of_call(get_opcode(((OpExpr *) node)->opno));
		case T_ScalarArrayOpExpr:
			return traits_of_call(
				get_opcode(((ScalarArrayOpExpr *) node)->opno));
		case T_CoerceViaIO:
			return traits_of_conversion(
				exprType((Node *) ((CoerceViaIO *) node)->arg), exprType(node));
		default:
			return IS_UNLISTED;
	}
}

static bool
is_value(const Node *node)
{
	return IsA(node, Const) || IsA(node, Var) || IsA(node, Param) ||
		   IsA(node, Aggref) || IsA(node, SubPlan);
}

static bool
add_traits_of_operand(Node *node, int *traits)
{
	if (node == NULL)
		return false;
	if (!IsA(node, List) && !IsA(node, CaseWhen))
	{
		*traits |= traits_of_node(node);
		if (!(*traits & IS_UNLISTED) && !type_is_listed(exprType(node)))
			*traits |= IS_UNLISTED;
	}
	return (*traits & IS_UNLISTED) ||
		   (!is_value(node) &&
			expression_tree_walker(node, add_traits_of_operand, traits));
}

/* A value that is only passed on may be of any type. */
int
expression_traits(Node *expression)
{
	int traits = 0;

	if (expression == NULL || is_value(expression))
		return 0;
	if (IsA(expression, TargetEntry))
		return expression_traits((Node *) ((TargetEntry *) expression)->expr);
	if (IsA(expression, RelabelType))
		return expression_traits((Node *) ((RelabelType *) expression)->arg);
	if (IsA(expression, NullTest) && !((NullTest *) expression)->argisrow)
		return expression_traits((Node *) ((NullTest *) expression)->arg);

	if (!IsA(expression, List))
		add_traits_of_operand(expression, &traits);
	else
	{
		check_stack_depth();
		foreach_ptr(Node, each, (List *) expression)
			traits |= expression_traits(each);
	}
	return traits;
}
