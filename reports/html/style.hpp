// The style sheet of every page.
#pragma once

#include <string_view>

namespace fp4check::reports::html {

// The hues are Okabe and Ito's, which stay apart under colour blindness. No meaning rests on hue alone.
inline constexpr std::string_view kStyle = R"css(
:root { color-scheme: light; --paper: #fff; --ink: #1b1f24; --faint: #57606a; --rule: #dde1e6; --wash: #f3f5f7;
  --blue: #0072b2; --orange: #c98300; --green: #008a65; --red: #b84700; --purple: #a8487f; --pale: #cfe6f5;
  --grey: #8c959f; }
@media screen and (prefers-color-scheme: dark) {
  :root { color-scheme: dark; --paper: #14171b; --ink: #e6e9ed; --faint: #a2abb5; --rule: #333a42; --wash: #1e2329;
    --blue: #56b4e9; --orange: #f0c442; --green: #2fc49b; --red: #ff8a47; --purple: #e39ac2; --pale: #1f3f55;
    --grey: #6b747e; }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--paper); color: var(--ink); font: 15px/1.5 system-ui, sans-serif;
  overflow-wrap: anywhere; text-size-adjust: 100%; }
main { max-width: 1240px; margin: 0 auto; padding: 24px 16px 48px; }
h1 { font-size: 1.6em; margin: 0; }
h2 { font-size: 1.25em; margin: 2em 0 .4em; padding-top: .8em; border-top: 1px solid var(--rule); }
h3 { font-size: 1em; margin: 1.6em 0 .2em; }
p, ul { max-width: 52em; margin: .5em 0; }
ul { padding-left: 1.2em; }
li + li { margin-top: .3em; }
small, .notes, .subject { color: var(--faint); font-weight: normal; }
small, .notes { font-size: 12px; }
.notes { list-style: none; padding: 0; max-width: none; }
.name, pre { font-family: ui-monospace, monospace; font-size: .92em; }
.name { overflow-wrap: anywhere; }
.bad { color: var(--red); font-weight: bold; }
pre { margin: .3em 0; white-space: pre-wrap; }
summary { cursor: pointer; color: var(--blue); }
section > details { margin-top: 1em; }
#conclusion { margin-top: 1.2em; padding: .6em 1.1em; background: var(--wash); border-left: 4px solid var(--blue); }
#conclusion h2 { margin: .3em 0 0; padding: 0; border: 0; font-size: .9em; color: var(--faint); }
.lead { font-size: 1.2em; font-weight: 600; max-width: 46em; margin-top: .2em; }

/* A shade at the edge says that there is more. The first layer scrolls, and hides it at the end. */
.scroll { overflow-x: auto; margin: .8em 0;
  background: linear-gradient(var(--paper), var(--paper)) right / 16px 100% no-repeat local,
    linear-gradient(to right, transparent, var(--grey) 160%) right / 14px 100% no-repeat; }
.tables { display: flex; flex-wrap: wrap; gap: 0 48px; }
.tables > div { max-width: 100%; }
.tables .notes { contain: inline-size; }
table { border-collapse: separate; border-spacing: 0; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 9px; border-bottom: 1px solid var(--rule); text-align: right; vertical-align: top;
  overflow-wrap: normal; }
td { white-space: nowrap; }
td small { display: block; }
thead th { vertical-align: bottom; border-color: var(--faint); font-weight: 600; }
thead .name { display: inline-block; width: max-content; max-width: 12em; }
.prose { text-align: left; white-space: normal; }
td.prose { min-width: 14em; overflow-wrap: anywhere; }
tr > :first-child { position: sticky; left: 0; padding-left: 0; background: var(--paper); text-align: left; }
tbody th { font-weight: normal; }
tbody th > div { width: max-content; max-width: min(22em, 38vw); }
@media screen {
  details .scroll { max-height: 85vh; }
  details thead th { position: sticky; top: 0; z-index: 1; background: var(--paper); }
  details thead th:first-child { z-index: 2; }
  details tbody th > div { max-width: min(36em, 38vw); }
}

.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 285px), 1fr)); gap: 0 20px; }
figure { display: grid; grid-row: span 3; grid-template-rows: subgrid; align-content: start; min-width: 0;
  max-width: 400px; margin: 0 0 18px; }
figcaption { align-self: end; font-size: 13px; font-weight: 600; line-height: 1.35; }
figure > svg { width: 100%; height: auto; }
figure .notes { margin: 0; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; max-width: none; margin: .8em 0 1em; padding: 0;
  list-style: none; font-size: 13px; }
.legend li { margin: 0; }
.legend svg { margin-right: 5px; vertical-align: -2px; }
svg text { font-size: 11px; fill: var(--faint); }
svg path { fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linejoin: round; }
svg .solid { fill: currentColor; stroke: none; }
svg .dashed { stroke-dasharray: 5 3; }
svg .grid { stroke: var(--rule); stroke-width: 1; }
.ink { color: var(--ink); } .paper { color: var(--paper); } .grey { color: var(--grey); } .pale { color: var(--pale); }
.blue { color: var(--blue); } .orange { color: var(--orange); } .green { color: var(--green); }
.red { color: var(--red); } .purple { color: var(--purple); } .wash { color: var(--wash); }

@media print {
  body { font-size: 11px; }
  main { padding: 0; }
  h2, h3, h2 + p, h3 + p, .legend { break-after: avoid; }
  figure, tr, p { break-inside: avoid; }
  figcaption, table, small, .notes, .legend { font-size: 9px; }
  th, td { padding: 2px 4px; }
  thead .name { width: auto; }
  td.prose { min-width: 8em; }
  tbody th > div { max-width: 20em; }
  tr > :first-child { position: static; }
  .scroll { overflow: visible; background: none; }
  .panels, .tables { display: block; }
  figure { display: inline-block; width: 33%; padding-right: 10px; vertical-align: top; }
  details:not([open]) { display: none; }
}
)css";

}  // namespace fp4check::reports::html
