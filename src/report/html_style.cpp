#include "report/html_parts.h"

namespace cuwhy::report {

std::string_view style_sheet() {
  return R"css(
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --text: #1c2128; --faint: #59636e;
  --rule: #d8dde3; --code: #eff2f5; --red: #c4221f; --yellow: #8a5c00; --cyan: #0b6aa2; --green: #1a7f37;
  --bar: #4c78a8; --wash: #ffe3e0; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161c; --card: #1b212a; --text: #e3e8ee; --faint: #9aa5b1; --rule: #333c48;
    --code: #252d38; --red: #ff8177; --yellow: #e3b341; --cyan: #6cb6ff; --green: #57c46b; --wash: #582523; }
}
* { box-sizing: border-box; }
body { max-width: 62rem; margin: 0 auto; padding: 1.5rem 1rem; background: var(--page); color: var(--text);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
code, pre, .label, .cells, .file { font-family: ui-monospace, "DejaVu Sans Mono", monospace; font-size: .88em; }
code { background: var(--code); border-radius: 3px; padding: 0 .2em; }
code i { font-size: 0; }
pre { margin: .4rem 0; padding: .5rem .7rem; background: var(--code); border-radius: 4px; white-space: pre-wrap; }
.red { --ink: var(--red); } .yellow { --ink: var(--yellow); } .green { --ink: var(--green); }
.cyan, .blue { --ink: var(--cyan); } .plain { --ink: var(--faint); }
header { margin-bottom: 1.2rem; }
h1 { margin: 0 0 .4rem; font-size: 1.35rem; }
h1 .label { color: var(--ink); font: inherit; }
h2 { margin: 0; font-size: 1.03rem; white-space: pre-wrap; }
h2 .label { color: var(--ink); }
section { margin: .8rem 0; padding: .8rem 1rem; background: var(--card); border: 1px solid var(--rule);
  border-left: 4px solid var(--ink); border-radius: 6px; }
.row { display: grid; grid-template-columns: 4.2rem minmax(0, 1fr); gap: .7rem; margin-top: .35rem; }
.row > b { color: var(--faint); font-weight: 400; text-align: right; }
.row > div { white-space: pre-wrap; }
.row pre { margin: 0; max-height: 22rem; overflow-y: auto; }
.file { margin-top: .6rem; color: var(--faint); }
.source { white-space: pre; overflow-x: auto; color: var(--faint); }
.source b { color: var(--text); font-weight: 400; }
.source .number { user-select: none; }
.source em { color: var(--ink); }
mark { background: var(--wash); color: inherit; border-bottom: 2px solid var(--ink); padding-bottom: 2px; }
summary { margin-top: .5rem; color: var(--faint); cursor: pointer; }
.scroll { max-height: 64rem; overflow: auto; margin-top: .6rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
.histogram { width: 100%; white-space: nowrap; }
.histogram th { position: sticky; top: 0; background: var(--card); color: var(--faint); font-weight: 400; }
.histogram th, .histogram td { padding: .05rem .55rem; text-align: right; }
.histogram .words { text-align: left; }
.histogram .bar { width: 40%; min-width: 8rem; }
.bar div { height: .8rem; background: var(--bar); border-radius: 2px; }
tr.bad { color: var(--red); font-weight: 600; } tr.bad .bar div { background: var(--red); }
tr.ignored { color: var(--faint); } tr.ignored .bar div { background: var(--rule); }
figure { margin: 1rem 0 0; padding-top: .6rem; border-top: 1px solid var(--rule); }
.views { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start; margin-top: .5rem; }
.views svg { max-width: 100%; outline: 1px solid var(--rule); image-rendering: pixelated; overflow: visible; }
.views circle { fill: none; vector-effect: non-scaling-stroke; }
.views .scroll { margin: 0; }
.cells { white-space: nowrap; }
.cells th, .cells td { min-width: 2.5em; padding: .25em; text-align: center; }
.cells th { color: var(--faint); font-weight: 400; }
.cells td { border: 1px solid var(--rule); }
td.bad { background: #c4221f; color: #fff; font-weight: 700; } td.ignored { color: var(--faint); }
footer, .hint { margin-top: .8rem; color: var(--faint); font-size: .88rem; }
@media print { .scroll, .row pre { max-height: none; } figure { break-inside: avoid; } }
)css";
}

}  // namespace cuwhy::report
