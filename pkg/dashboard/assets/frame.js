// Every page works without this script. It adds live regions, copying, and menus that close.

// Whoever is selecting, typing or confirming in a region would lose their place if it were replaced.
function inUse(region) {
  const selection = getSelection();
  return (
    region.querySelector(":popover-open, :is(input, textarea, select):focus, :is(a, button):active") ||
    [...region.querySelectorAll("input, textarea")].some((field) => field.value !== field.defaultValue && field.type !== "checkbox") ||
    (!selection.isCollapsed && selection.containsNode(region, true))
  );
}

const focusable = "a, button, summary, [tabindex]";

function identity(element) {
  // Its own label changes when it is pressed.
  if (element.matches("[data-copy]")) return `copy ${element.previousElementSibling.textContent}`;
  return element.id || element.getAttribute("href") || element.getAttribute("popovertarget") || element.form?.getAttribute("action") || element.textContent;
}

function replace(region, html) {
  const focused = region.contains(document.activeElement) && identity(document.activeElement);
  const opened = [...region.querySelectorAll("details[id][open]")].map(({ id }) => id);
  // A log is laid out from its end, so 0 is the bottom, and what is added moves the rest away from it.
  const scrolled = [...region.querySelectorAll(".log")].filter((log) => log.scrollTop < -4).map((log) => [log.id, log.scrollHeight + log.scrollTop]);
  region.innerHTML = html;
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  for (const [id, fromTop] of scrolled) {
    const log = document.getElementById(id);
    if (log) log.scrollTop = fromTop - log.scrollHeight;
  }
  if (focused) [...region.querySelectorAll(focusable)].find((element) => identity(element) === focused)?.focus({ preventScroll: true });
}

const waiting = new Map();
let source, retry, recheck;

function update() {
  clearTimeout(recheck);
  for (const [id, html] of waiting) {
    const region = document.getElementById(id);
    if (region && inUse(region)) continue;
    if (region) replace(region, html);
    waiting.delete(id);
  }
  if (waiting.size) recheck = setTimeout(update, 500);
}

// A hidden tab lets go of its stream, as browsers allow only six connections to a host.
function follow() {
  source?.close();
  clearTimeout(retry);
  if (document.hidden) return;
  const offline = document.getElementById("offline");
  source = new EventSource(location.href);
  source.onmessage = ({ data }) => {
    offline.hidden = true;
    for (const [id, html] of Object.entries(JSON.parse(data))) waiting.set(id, html);
    update();
  };
  source.addEventListener("reload", () => {
    source.close();
    location.reload();
  });
  // A browser gives up for good on a proxy's error, so retrying is done here.
  source.onerror = () => {
    source.close();
    retry = setTimeout(() => {
      offline.hidden = false;
      follow();
    }, 2000);
  };
}

if ("follow" in document.body.dataset) {
  document.addEventListener("visibilitychange", follow);
  // Signing out or switching teams ends the session, and the reload that follows would cancel the navigation.
  addEventListener("beforeunload", () => {
    source?.close();
    clearTimeout(retry);
    retry = setTimeout(follow, 30000);
  });
  follow();
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // There is no clipboard over plain HTTP.
    getSelection().selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function closeMenusOutside(target) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  closeMenusOutside(target);
});

// A confirmation opens with the focus on Cancel. In the markup, autofocus would apply to loading the page too.
document.addEventListener("beforetoggle", ({ target }) => target.querySelector("[popovertargetaction=hide]")?.setAttribute("autofocus", ""), true);

// Tabbing out of a menu or a confirmation closes it, or it would cover what has the focus.
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches(":focus-visible")) return;
  closeMenusOutside(target);
  if (!target.closest("[popover]")) document.querySelector(":popover-open")?.hidePopover();
});

// A browser that is refused in the middle of an upload shows only a broken connection.
document.addEventListener("change", ({ target }) => {
  if (target.dataset.most) target.setCustomValidity(target.files[0]?.size > target.dataset.most ? "This file is too large. Leave out what the build installs or makes." : "");
});

// A button that starts slow work says so, and does not start it twice.
document.addEventListener("submit", (event) => {
  const button = event.submitter;
  if (!button?.dataset.busy) return;
  if (button.ariaDisabled) return event.preventDefault();
  const label = button.textContent;
  [button.textContent, button.ariaDisabled] = [button.dataset.busy, "true"];
  const restore = () => ([button.textContent, button.ariaDisabled] = [label, null]);
  addEventListener("pagehide", restore, { once: true });
  setTimeout(restore, 30000); // loading may have been stopped
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key !== "Escape" || !menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});
