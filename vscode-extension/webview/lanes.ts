/** Draws each vector register as a heat map. */

import type { FromPanel, Lanes, ToPanel, Vector } from "./messages";

const LANES = 128;
const COLUMNS = 32;
/** In NX8, a register that was never written holds a value below this instead of zero. */
const SMALLEST_NORMAL = 2 ** -126;
const MOVES: Record<string, number> = {
  ArrowLeft: -1,
  ArrowRight: 1,
  ArrowUp: -COLUMNS,
  ArrowDown: COLUMNS,
};

const host = acquireVsCodeApi();
const send = (message: FromPanel) => host.postMessage(message);
const main = element("main");
const tooltip = element("div", "tooltip");
tooltip.role = "status";
document.body.append(main, tooltip);

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  const focused = (document.activeElement as HTMLElement | null)?.dataset.expression;
  main.replaceChildren(
    ...("lanes" in data ? page(data.lanes, data.answer) : [element("p", "note", data.note)]),
  );
  if (focused) {
    main.querySelector<HTMLElement>(`[data-expression="${CSS.escape(focused)}"]`)?.focus();
  }
  describe(main.querySelector(".lane:hover") ?? document.activeElement);
});
document.addEventListener("mouseover", (event) => describe(event.target));
document.addEventListener("focusin", (event) => describe(event.target));
document.documentElement.addEventListener("mouseleave", () => describe(null));
send({ ready: true });

function page({ cycle, tile, registers }: Lanes, answer?: string): HTMLElement[] {
  const moment = `Cycle ${cycle.toLocaleString("en-US")}`;
  const legend = element("p", "legend", tile === undefined ? moment : `Tile ${tile} · ${moment}`);
  for (const kind of ["negative", "positive", "not-finite", "changed"]) {
    const key = element("span", "key", kind.replace("-", " "));
    key.prepend(element("span", `swatch ${kind}`));
    legend.append(key);
  }
  if (answer) {
    legend.append(Object.assign(element("strong", "answer", answer), { role: "status" }));
  }
  return [legend, ...registers.map(heatMap)];
}

function heatMap({ name, type, values, changed }: Vector): HTMLElement {
  const finite = values.filter((value) => typeof value === "number");
  const [low, high] = [Math.min(...finite), Math.max(...finite)];
  const scale = Math.max(-low, high) || 1;
  const extent = low === high ? `all ${brief(low)}` : `${brief(low)} to ${brief(high)}`;
  const heading = element("h2", "", name);
  heading.append(element("small", "", finite.length ? `${type}, ${extent}` : type));

  const grid = element("div", "lanes");
  grid.style.setProperty("--columns", String(COLUMNS));
  const cells = values.map((value, lane) => {
    const cell = laneCell(`${name}[${lane}]`, value, scale, changed.includes(lane));
    cell.tabIndex = lane === 0 ? 0 : -1;
    return cell;
  });
  grid.append(...cells);
  grid.addEventListener("keydown", (event) => {
    const next = cells[cells.indexOf(event.target as HTMLElement) + (MOVES[event.key] ?? NaN)];
    if (next) {
      next.focus();
      event.preventDefault();
    }
  });

  const section = element("section");
  section.dataset.register = name;
  // A long register stands beside several short ones. A heading is about two lines high.
  section.style.gridRow = `span ${Math.ceil((values.length / COLUMNS + 2) / (LANES / COLUMNS + 2))}`;
  section.append(heading, grid);
  return section;
}

function laneCell(expression: string, value: number | string, scale: number, changed: boolean) {
  const cell = element("div", changed ? "lane changed" : "lane");
  if (typeof value === "string") {
    cell.classList.add("not-finite");
  } else if (Math.abs(value) >= SMALLEST_NORMAL) {
    cell.classList.add(value < 0 ? "negative" : "positive");
    // The floor keeps a small value apart from zero.
    cell.style.setProperty("--heat", `${15 + (85 * Math.abs(value)) / scale}%`);
  }
  cell.role = "button";
  cell.ariaLabel = `${expression} = ${value}${changed ? " (changed)" : ""}`;
  cell.dataset.expression = expression;
  cell.dataset.vscodeContext = JSON.stringify({ expression, preventDefaultContextMenuItems: true });
  cell.addEventListener("dblclick", () => send({ goToWrite: expression }));
  cell.addEventListener("keydown", ({ key }) => key === "Enter" && send({ goToWrite: expression }));
  return cell;
}

function describe(target: EventTarget | null): void {
  const cell = target instanceof HTMLElement && target.matches(".lane") ? target : undefined;
  tooltip.hidden = !cell;
  if (!cell) {
    return;
  }
  const hint = element("small", "", "Double-click to go to the write");
  tooltip.replaceChildren(cell.ariaLabel ?? "", hint);
  const { left, top, bottom } = cell.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(left, document.body.clientWidth - width))}px`;
  tooltip.style.top = `${bottom + height + 6 < window.innerHeight ? bottom + 6 : top - height - 6}px`;
}

function brief(value: number): string {
  return String(
    Number.isInteger(value) && Math.abs(value) <= 2 ** 32 ? value : +value.toPrecision(4),
  );
}

function element(tag: string, className = "", text = ""): HTMLElement {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}
