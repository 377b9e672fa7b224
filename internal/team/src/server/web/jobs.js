// The fleet: its workers, and the improve loops that are queued for them.

const JOB_TONES = {
  queued: "plain",
  running: "candidate",
  done: "good",
  failed: "bad",
  cancelled: "warn",
};
/** The server sends no event when the queue changes, so this page polls. */
const JOBS_MS = 2000;

function jobsPage(parameters) {
  const load = () => Promise.all([get("jobs", parameters), get("workers")]);
  const draw = ([{ items, next }, { items: workers }]) => [
    workers.length && workersCard(workers),
    items.length
      ? panel(null, jobTable(items, workers), pager("jobs", parameters, next))
      : empty(
          "No jobs yet",
          "A job is an improve loop that one of the team's workers takes.",
          "forge-harness jobs add REPO",
        ),
  ];
  const jobs = region(load, draw);
  const timer = setInterval(() => {
    if (!jobs.isConnected) clearInterval(timer);
    else if (!document.hidden) regions.get(jobs)();
  }, JOBS_MS);
  return [heading("Jobs"), jobs];
}

function workersCard(workers) {
  const worker = ({ name, repos }) =>
    h("span.key.good", name, " ", h("span.muted.small", repos.join(", ")));
  return panel(counted(workers.length, "worker"), h(".row.workers", workers.map(worker)));
}

function jobTable(jobs, workers) {
  const isListed = (job) => workers.some(({ repos }) => repos.includes(job.repo));
  const news = (job) =>
    dotted(
      job.state === "queued" && !isListed(job) && "no worker that lists this repo is running",
      job.attempts > 1 && `attempt ${job.attempts}`,
      job.reason,
    );
  const progress = ({ loop }) =>
    loop && link(to(`loops/${loop.key}`), `${loop.commits} of ${loop.iterations}`);
  return grid(
    [
      ["Added", (job) => moment(job.added)],
      ["Repo", (job) => dotted(job.repo, job.loop?.suite.name ?? job.suite), "name"],
      ["State", (job) => badge(JOB_TONES[job.state], job.state)],
      ["Job", (job) => [h("code", job.id), h("p.news", news(job))], "wide", "minor", "muted"],
      ["Worker", (job) => job.worker, "name", "minor"],
      ["Branch", (job) => job.branch && h("code", job.branch), "minor"],
      ["Committed", progress, "figure"],
      [
        "Gain",
        ({ loop }) => change(loop?.start_scores?.visible, loop?.scores?.visible),
        "figure",
        "minor",
      ],
    ],
    jobs,
  );
}
