// The forms for a turn's tools. Whatever has been typed in one stays until that one is sent.

const MOST_BUTTONS = 16;
const MOST_FORMS = 3;
const PROSE = ["notes", "text", "content"];
const root = document.getElementById("tools");

let stream = null;
let chosen = null;
let drafts = {};

const words = (name) => String(name).replaceAll("_", " ");

function keepDrafts() {
  try {
    sessionStorage.setItem(location.pathname, JSON.stringify([stream, drafts]));
  } catch {
    // Without storage, a draft is lost only by a reload.
  }
}

function keptDrafts() {
  try {
    const [of, kept] = JSON.parse(sessionStorage.getItem(location.pathname));
    return of === stream ? kept : {};
  } catch {
    return {};
  }
}

function field(tool, name) {
  const schema = tool.arguments[name], id = `tool-${tool.name}-${name}`;
  const required = !tool.optional.includes(name);
  const hint = required ? words(name) : `${words(name)} (optional)`;
  const input = (event) => {
    drafts[id] = event.target.value;
    keepDrafts();
  };
  const shared = { id, name, required, input, "aria-label": `${words(tool.name)}: ${name}`, title: schema.description };
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  let made;
  if (choices) {
    const options = choices.map((choice) => new Option(words(choice), JSON.stringify(choice)));
    made = h("select", shared, new Option(`${hint}…`, ""), options);
  } else if (["integer", "number"].includes(schema.type)) {
    const step = schema.type === "number" ? "any" : 1;
    made = h("input", { ...shared, type: "number", min: schema.minimum, max: schema.maximum, step, placeholder: hint });
  } else if (PROSE.includes(name)) {
    made = h("textarea", { ...shared, required: false, placeholder: schema.description ?? hint });
  } else {
    made = h("input", { ...shared, placeholder: hint, autocomplete: "off", autocapitalize: "off" });
  }
  made.value = drafts[id] ?? "";
  return made;
}

function valueOf(input, schema) {
  if (schema.type === "string" && !schema.enum) return input.value;
  try {
    return JSON.parse(input.value);
  } catch {
    return input.value;
  }
}

function form(tool, controls, argumentsOf, send) {
  async function submit(event) {
    event.preventDefault();
    const ids = controls.map((control) => control.id);
    if (!(await send(`${tool.name} ${JSON.stringify(argumentsOf(event.submitter))}`))) return;
    for (const id of ids) delete drafts[id];
    keepDrafts();
  }
  return h("form", { submit }, controls, note(tool.description));
}

function fieldsPanel(tool, send) {
  const fields = Object.keys(tool.arguments).map((name) => field(tool, name));
  const given = () => Object.fromEntries(fields
    .filter((input) => input.value || !tool.optional.includes(input.name))
    .map((input) => [input.name, valueOf(input, tool.arguments[input.name])]));
  const button = h("button", { id: `tool-${tool.name}`, class: fields.length > 0 && "main" }, words(tool.name));
  return { name: tool.name, form: form(tool, [...fields, button], given, send) };
}

// A tool with one choice to make gets a button for each. Choices such as `buy:x` are sorted by their first word.
function panelsOf(tool, send, labelOf) {
  const [name, ...more] = Object.keys(tool.arguments);
  const choices = name && !more.length && !tool.optional.length && tool.arguments[name].enum;
  if (!choices) return [fieldsPanel(tool, send)];
  const kinds = Map.groupBy(choices, (choice) => /^(\w+):/.exec(choice)?.[1] ?? tool.name);
  if (kinds.has(tool.name) && choices.length > MOST_BUTTONS) return [fieldsPanel(tool, send)];
  return [...kinds].map(([kind, ofKind]) => {
    const buttons = ofKind.map((choice) => {
      const what = kind === tool.name ? String(choice) : choice.slice(kind.length + 1);
      const attributes = { id: `tool-${tool.name}-${choice}`, value: JSON.stringify(choice), "aria-label": `${words(kind)} ${words(what)}` };
      return h("button", attributes, h("span", { class: "verb" }, `${words(kind)} `), labelOf(what) ?? words(what));
    });
    const described = kind === tool.name ? tool : { ...tool, description: "" };
    return { name: kind, form: form(described, buttons, (button) => ({ [name]: JSON.parse(button.value) }), send) };
  });
}

function tabbed(panels) {
  const tabs = panels.map((panel) =>
    h("button", { id: `tab-${panel.name}`, role: "tab", click: () => choose(panel.name) }, words(panel.name)));
  function choose(name) {
    chosen = name;
    panels.forEach((panel, n) => {
      panel.form.hidden = panel.name !== name;
      tabs[n].setAttribute("aria-selected", panel.name === name);
    });
  }
  const usual = panels.find((panel) => panel.form.elements.length > 1) ?? panels[0];
  choose((panels.find((panel) => panel.name === chosen) ?? usual).name);
  return [h("div", { role: "tablist", "aria-label": "Kind of move" }, tabs), panels.map((panel) => panel.form)];
}

// A view that names just one of the tools is asking for it, as when an offer blocks every other move.
function askedFor(screen) {
  const said = new Set(screen.text.match(/\w+/g));
  const named = screen.tools.filter((tool) => said.has(tool.name));
  return named.length === 1 ? named[0].name : null;
}

// Only an explicit "Call TOOL with A or B." rules out the other choices. A mere mention does not.
function narrowed(tool, view) {
  const named = [...view.matchAll(/Call (\w+) with ([^.]+)\./g)].find(([, name]) => name === tool.name)?.[2].split(" or ");
  const only = (schema) => (named?.every((choice) => schema.enum?.includes(choice)) ? { ...schema, enum: named } : schema);
  return { ...tool, arguments: Object.fromEntries(Object.entries(tool.arguments).map(([name, schema]) => [name, only(schema)])) };
}

let wasAsked = null;

export function showControls(screen, send, labelOf) {
  if (screen.stream !== stream) {
    stream = screen.stream;
    chosen = null;
    drafts = keptDrafts();
  }
  const asked = askedFor(screen);
  if (asked || chosen === wasAsked) chosen = asked;
  wasAsked = asked;
  const panels = screen.tools.flatMap((tool) => panelsOf(narrowed(tool, screen.text), send, labelOf));
  panels.sort((a, b) => (b.name === asked) - (a.name === asked));
  const controls = panels.reduce((count, panel) => count + panel.form.elements.length, 0);
  const isCrowded = panels.length > MOST_FORMS || (panels.length > 1 && controls > MOST_BUTTONS);
  root.replaceChildren(...(isCrowded ? tabbed(panels) : panels.map((panel) => panel.form)).flat());
}
