// Prints the nodes that the plan viewer pev2 finds in each of some EXPLAIN outputs.
//
//   node pev2_nodes.mjs NPM_PREFIX < plans.json > nodes.json
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

// The package exports only a component that needs a browser, so export its parser too.
const modules = resolve(process.argv[2], 'node_modules');
const vue = pathToFileURL(createRequire(`${modules}/`).resolve('vue'));
const bundle = readFileSync(`${modules}/pev2/dist/pev2.es.js`, 'utf8').replace('from "vue"', `from "${vue}"`);
const source = `${bundle}\nexport const parser = ${bundle.match(/([\w$]+)\.fromSource\(/)[1]};`;
const { parser } = await import(`data:text/javascript;base64,${Buffer.from(source).toString('base64')}`);

const identity = ['Node Type', 'Parallel Aware', 'Join Type', 'Relation Name', 'Alias', 'Index Name',
	'Scan Direction', 'Subplan Name', 'Index Cond', 'Filter', 'Total Cost', 'Plan Rows'];

function describe(node, depth) {
	const facts = identity.filter((key) => key in node).map((key) => `${key}: ${node[key]}`);
	return [
		{ node: `${depth} ${facts.join(', ')}`, requested: Number(node['Blocks Requested'] ?? 0) },
		...(node.Plans ?? []).flatMap((child) => describe(child, depth + 1)),
	];
}

const plans = JSON.parse(readFileSync(0, 'utf8'));
console.log(JSON.stringify(plans.map((plan) => describe(parser.fromSource(plan).Plan, 0))));
