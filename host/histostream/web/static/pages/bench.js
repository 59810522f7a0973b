import { live } from "../api.js";
import { Bench, fieldBox } from "../bench.js";
import { chip, field, h, problem, show } from "../dom.js";
import { number, sentence } from "../format.js";
import { histogramChart, saturationChip } from "../raw.js";
import { Viewer } from "../viewer.js";
import { offerPlan } from "./plan.js";

// A rig is the first of these whose role it has.
const RIGS = [
  { role: "analyser_retarder", sequence: "polarimetric", analyse: { method: "pshg" }, exposure: 0.1 },
  { role: "opo", sequence: "cars", analyse: { method: "cars" }, overlap: 15 },
  { role: "camera", sequence: "brightfield", analyse: { method: "he", model: "lung-he" }, exposure: 0.01 },
];
const JOGS = [["←", "Left", -1, 0], ["↑", "Up", 0, -1], ["↓", "Down", 0, 1], ["→", "Right", 1, 0]];
const LEVELLING = [[0.2, 0.2], [0.8, 0.2], [0.5, 0.8]];

export function benchPage(signal, named) {
  const [choice, body] = [h("div.row"), h("div")];
  const rigOf = ({ devices }) => RIGS.find((rig) => devices.some(({ role }) => role === rig.role));
  let open = false;

  live.watch(() => {
    const edges = live.status?.edges.filter((edge) => edge.online && rigOf(edge)) ?? [];
    const chosen = named ? edges.find(({ name }) => name === decodeURIComponent(named)) : edges.length === 1 && edges[0];
    const link = ({ name }) => h("a.button", { href: `#/bench/${encodeURIComponent(name)}`, "aria-pressed": String(name === chosen?.name) }, name);
    show(choice, h("h1", "Bench"), edges.length > 1 && edges.map(link));
    if (open) return;
    open = Boolean(chosen);
    if (chosen) body.replaceChildren(workplace(chosen.name, rigOf(chosen), signal));
    else show(body, h("p.card", edges.length ? "Choose a microscope." : "No microscope with a stage is connected."));
  }, signal);
  return h("div.stack", choice, body);
}

function workplace(edge, rig, signal) {
  const numeric = (value, more) => h("input", { type: "number", step: "any", value, onchange: () => render(), ...more });
  const options = (...pairs) => h("select", pairs.map(([value, text]) => h("option", { value }, text)));
  const inputs = {
    exposure: numeric(rig.exposure, { min: 0 }),
    shifts: h("input", { type: "text", value: "2850" }),
    step: options([0.5, "half a field"], [1, "a field"], [5, "5 fields"], [0.1, "a tenth"]),
    side: options(...[3, 5, 9, 15].map((side) => [side, `${side} × ${side}`])),
    to: [numeric(0, { "aria-label": "x, µm" }), numeric(0, { "aria-label": "y, µm" })],
    id: h("input", { type: "text", value: "slide-1" }),
    overlap: numeric(rig.overlap ?? 0, { min: 0, max: 90 }),
  };
  const viewer = new Viewer("Slide");
  const [failure, tools, frame, suggestion, place, focus, outline] = Array.from({ length: 7 }, () => h("div"));
  const state = { drawing: false, corners: [] };
  const shifts = () => inputs.shifts.value.split(/[\s,;]+/).filter(Boolean).map(Number);
  const acquire = () => ({ sequence: rig.sequence, ...(rig.exposure ? { exposure_s: inputs.exposure.valueAsNumber } : { shifts_per_cm: shifts() }) });
  const firstShift = () => ({ ...acquire(), ...(!rig.exposure && { shifts_per_cm: shifts().slice(0, 1), channels: ["CARS"] }) });
  const bench = new Bench(edge, firstShift, render, signal);
  const button = (text, onclick, more) => h("button", { onclick, ...more }, text);
  const region = () => (state.corners.length ? bounds(state.corners) : null);

  function change(changes) {
    Object.assign(state, changes);
    render();
  }

  function centreOn({ offsetX, offsetY, target }) {
    const scale = Math.min(target.clientWidth / target.naturalWidth, target.clientHeight / target.naturalHeight);
    const shares = [(offsetX - target.clientWidth / 2) / target.naturalWidth, (offsetY - target.clientHeight / 2) / target.naturalHeight];
    const { box } = bench.picture;
    bench.look({ to_um: shares.map((share, axis) => box[axis] + (0.5 + share / scale) * (box[axis + 2] - box[axis])) });
  }

  function makePlan() {
    const [[left, top, right, bottom], tenths] = [region(), (values) => `[${values.map((value) => value.toFixed(1)).join(", ")}]`];
    // Rounded inwards, since a hair more than a field takes another tile.
    const [from, to] = [[left, top].map((at) => Math.ceil(10 * at) / 10), [right, bottom].map((at) => Math.floor(10 * at) / 10)];
    const table = (name, entries) => [`[${name}]`, ...Object.entries(entries).map(([key, value]) => `${key} = ${JSON.stringify(value)}`)].join("\n");
    const sample = [
      table("[samples]", { id: inputs.id.value }),
      `region.rectangle = { from_um = ${tenths(from)}, to_um = ${tenths(to)}, overlap = ${inputs.overlap.value / 100} }`,
      ...(bench.focusPoints.length ? [`focus_um = [${bench.focusPoints.map(tenths).join(", ")}]`] : []),
    ];
    offerPlan(edge, [sample.join("\n"), table("acquire", acquire()), table("analyse", rig.analyse)].join("\n\n") + "\n");
  }

  function renderMap() {
    const [box, here] = [region(), fieldBox(bench.view)];
    // Each picture fills its own range of grey, so an empty field would look like tissue.
    const widest = (settings) => Math.max(...bench.snapshots.filter((each) => each.settings === settings).map(({ span }) => span));
    viewer.images = bench.snapshots.map(({ image, box, span, settings }) => ({
      pyramid: { pictures: () => ({ drawn: [{ image, box, clip: box }], loading: false }) },
      opacity: Math.sqrt(span / widest(settings)),
      backdrop: "#000",
    }));
    viewer.shapes = [
      ...(box ? [{ geometry: ring(box), colour: "#ffd43b" }] : []),
      { geometry: ring(here), colour: "#4dabf7" },
      ...bench.focusPoints.map(([x, y, z]) => ({ geometry: { type: "Point", coordinates: [x, y] }, colour: "#69db7c", text: `z ${number(z, 3)}` })),
    ];
    viewer.tool = state.drawing ? { stroke: (corners) => change({ corners, drawing: false }) } : { tap: (to_um) => bench.look({ to_um }) };
    const around = here.map((at, i) => 2 * at - here[(i + 2) % 4]);
    viewer.frame(bounds((bench.snapshots.length > 1 ? [here, ...bench.snapshots.map(({ box }) => box)] : [around]).flatMap(cornersOf)), "µm");
  }

  function render() {
    const { view, picture, task } = bench;
    show(failure, problem(sentence(bench.failure)), !view && bench.failure && h("p", button("Try again", () => bench.ask({}))));
    controls.hidden = !view;
    if (!view) return;
    renderMap();
    const toggle = (name, text, start) => button(text, () => (task === name ? bench.stop() : start()), { "aria-pressed": String(task === name) });
    show(
      tools,
      h(
        "div.row.tools",
        toggle("overview", "Take an overview", () => bench.survey(Number(inputs.side.value))),
        button("Draw the region", () => change({ drawing: !state.drawing }), { "aria-pressed": String(state.drawing) }),
        button("Mark this field", async () => (await bench.ask({})) && change({ corners: [...state.corners, ...cornersOf(fieldBox(bench.view))] })),
        button("Clear the region", () => change({ corners: [] }), { disabled: !region() }),
      ),
    );
    show(
      frame,
      h("div.row", toggle("live", "Live view", () => bench.watch()), button("Look once", () => bench.look()), picture && saturationChip(picture.saturated)),
      picture && h("img.frame", { src: picture.url, alt: "The field. A click centres that place.", onclick: centreOn }),
      picture && histogramChart(picture.histogram, 0, picture.full_scale),
    );
    const better = picture?.suggested_exposure_s;
    const adopt = () => Object.assign(inputs.exposure, { value: better }) && bench.look();
    show(suggestion, better && Math.abs(Math.log(better / inputs.exposure.value)) > 0.2 && h("button.link", { onclick: adopt }, `Use ${better} s`));
    const jog = ([sign, name, x, y]) =>
      button(sign, () => bench.jog(x * inputs.step.value * view.field_um[0], y * inputs.step.value * view.field_um[1]), { "aria-label": name });
    show(place, h("div.row.tools", JOGS.map(jog), h("span.quiet", `x ${view.position_um[0].toFixed(0)}, y ${view.position_um[1].toFixed(0)} µm`)));
    const box = region();
    const spread = () => LEVELLING.map((shares) => shares.map((share, axis) => box[axis] + share * (box[axis + 2] - box[axis])));
    show(
      focus,
      h("div.row", h("h2", "Focus"), view.z_um !== null && chip(`z ${number(view.z_um)} µm`), picture?.sharpness != null && chip(`sharpness ${picture.sharpness.toFixed(2)}`)),
      view.z_um === null
        ? h("p.quiet", "This rig is focused by hand. Aim for the highest sharpness.")
        : h(
            "p.row.tools",
            [-5, -1, 1, 5].map((by) => button(number(by).replace(/^\d/, "+$&"), () => bench.lift(by))),
            button("Autofocus", () => bench.ask({ action: "autofocus" })),
            button("Keep this point", () => bench.keepFocus()),
            box && toggle("focusing", "Focus across the region", () => bench.level(spread())),
            bench.focusPoints.length > 0 && button("Forget the points", () => Object.assign(bench, { focusPoints: [] }).stop()),
          ),
    );
    show(
      outline,
      h("p.quiet", box ? `${(box[2] - box[0]).toFixed(0)} × ${(box[3] - box[1]).toFixed(0)} µm` : "Draw a region, or mark its corners."),
      h("p", h("button.primary", { onclick: makePlan, disabled: !box || task === "focusing" }, "Make the plan")),
    );
  }

  const go = button("Go", () => bench.look({ to_um: inputs.to.map((input) => input.valueAsNumber) }));
  const controls = h(
    "div.sided",
    { hidden: true },
    h(
      "div.stack",
      h("section.card.stack", h("div.row", tools, field("Overview", inputs.side)), viewer.element),
      h("section.card.row", h("h2", "Plan"), field("Sample", inputs.id), field("Overlap, %", inputs.overlap), h("div.row.controls", outline)),
    ),
    h(
      "div.stack",
      h("section.card.stack", frame, h("div.row", rig.exposure ? field("Exposure, s", inputs.exposure) : field("Shifts, cm⁻¹", inputs.shifts), suggestion)),
      h("section.card.stack", h("h2", "Stage"), place, field("Step", inputs.step), h("div.row.tools", inputs.to, go)),
      h("section.card", focus),
    ),
  );
  outline.className = "row";
  bench.ask({});
  return h("div.stack", failure, controls);
}

const cornersOf = ([left, top, right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];
const ring = (box) => ({ type: "LineString", coordinates: [...cornersOf(box), box.slice(0, 2)] });
const bounds = (points) => [Math.min, Math.max].flatMap((end) => [0, 1].map((axis) => end(...points.map((point) => point[axis]))));
