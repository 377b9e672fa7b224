// Joins a report to the dashboard around it. The frame has an origin of its own and no address, so
// messages carry the theme and the chosen case.
history.replaceState = (_state, _title, hash) =>
  parent.postMessage({ case: new URLSearchParams(hash.slice(1)).get("case") }, "*");
document.querySelector("body > header").remove();
document.body.style.padding = "0";
addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  if (data.theme) document.documentElement.dataset.theme = data.theme;
  if (data.case) showCase(data.case);
});
