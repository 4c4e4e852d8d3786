/*
 * stock_heading.c
 *	  Makes EXPLAIN call our scans by stock's names, for plan viewers.
 *
 * Core prints a node's heading before any extension is asked, so this edits the
 * output.  Handing core a stock node instead would lose the counters on 17, and
 * could not be undone between auto_explain's hook and the end of the executor.
 */
#include "postgres.h"

#include "nodes/extensible.h"

#include "query/stock_heading.h"

/* What precedes the values of a node's properties. */
static const struct
{
	const char *node_type;
	const char *provider;
} labels[] = {
	[EXPLAIN_FORMAT_XML] = {"<Node-Type>", "<Custom-Plan-Provider>"},
	[EXPLAIN_FORMAT_JSON] = {"\"Node Type\": \"", "\"Custom Plan Provider\": "},
	[EXPLAIN_FORMAT_YAML] = {"Node Type: \"", "Custom Plan Provider: "},
};

/*
 * Where the words are, on the last line that they begin but for indentation and
 * arrows.  Expressions follow a label on their line, and so never match.
 */
static int
find_last(const StringInfoData *output, const char *words)
{
	for (int line = output->len; line >= 0; line--)
	{
		const char *start = output->data + line;

		if (line > 0 && start[-1] != '\n')
			continue;
		start += strspn(start, " ->");
		if (strncmp(start, words, strlen(words)) == 0)
			return (int) (start - output->data);
	}
	elog(ERROR, "could not find \"%s\" in the output of EXPLAIN", words);
	pg_unreachable();
}

static void
replace_range(StringInfo output, int start, int end, const char *replacement)
{
	char *rest = pstrdup(output->data + end);

	output->len = start;
	appendStringInfoString(output, replacement);
	appendStringInfoString(output, rest);
	pfree(rest);
}

static void
replace_last(StringInfo output, const char *prefix, const char *old,
			 const char *new)
{
	int start = find_last(output, psprintf("%s%s", prefix, old)) +
				(int) strlen(prefix);

	replace_range(output, start, start + (int) strlen(old), new);
}

static void
delete_last_line(StringInfo output, const char *words)
{
	int start = find_last(output, words);
	int end = start + (int) strcspn(output->data + start, "\n");

	while (output->data[start] != '\n')
		start--;
	replace_range(output, start, end, "");
}

void
show_stock_heading(const CustomScan *scan, const char *node_type,
				   const char *details, ExplainState *es)
{
	if (es->format == EXPLAIN_FORMAT_TEXT)
		replace_last(es->str, scan->scan.plan.parallel_aware ? "Parallel " : "",
					 psprintf("Custom Scan (%s)", scan->methods->CustomName),
					 psprintf("%s%s", node_type, details));
	else
	{
		replace_last(es->str, labels[es->format].node_type, "Custom Scan",
					 node_type);
		delete_last_line(es->str, labels[es->format].provider);
	}
}
