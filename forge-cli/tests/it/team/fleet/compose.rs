//! compose.yaml's services, as plain processes. Only what Docker would map is replaced: the host
//! `postgres`, the published address, the mounted file and the volumes.

use std::{collections::BTreeMap, env, fs, path::Path};

use forge_harness_tests::{Command, checkout};
use reqwest::Url;
use rustix::process::Signal;
use serde::Deserialize;

use super::{Fleet, branch, share_builds, signal};
use crate::team::serve::{TOKEN, client::Client};

const PASSWORD: &str = "any/password@will#do";

#[derive(Deserialize)]
struct Compose {
    services: BTreeMap<String, Service>,
    configs: BTreeMap<String, Config>,
}

#[derive(Deserialize)]
struct Service {
    command: Option<Vec<String>>,
    environment: BTreeMap<String, String>,
    healthcheck: Healthcheck,
    build: Option<Build>,
    #[serde(default)]
    ports: Vec<Port>,
    #[serde(default)]
    configs: Vec<Mount>,
}

#[derive(Deserialize)]
struct Healthcheck {
    test: Vec<String>,
}

#[derive(Deserialize)]
struct Build {
    target: String,
}

#[derive(Deserialize)]
struct Port {
    host_ip: String,
    target: u16,
}

#[derive(Deserialize)]
struct Mount {
    source: String,
    target: String,
}

#[derive(Deserialize)]
struct Config {
    file: String,
}

impl Service {
    /// One of its commands, with its environment, after these replacements.
    fn run(&self, words: &[String], home: &Path, mapped: &[(String, String)]) -> Command {
        let map = |text: &String| mapped.iter().fold(text.clone(), |it, (a, b)| it.replace(a, b));
        let words: Vec<_> = words.iter().skip_while(|word| *word == "CMD").map(map).collect();
        let program = match &*words[0] {
            "forge-harness" => env!("CARGO_BIN_EXE_forge-harness"),
            other => other,
        };
        fs::create_dir_all(home).unwrap();
        let command = Command::new(program, home).env("FORGE_CLASSIFIER_CACHE_DIR", home);
        let command = words[1..].iter().fold(command, Command::arg);
        self.environment.iter().fold(command, |it, (name, value)| it.env(name, map(value)))
    }
}

fn read(fleet: &Fleet) -> Compose {
    let around = &fleet.around;
    around.write("compose.yaml", fs::read(checkout().join("compose.yaml")).unwrap());
    let config = || {
        let compose = Command::new("docker-compose", around.root()).args("config --format json");
        compose.env("DOCKER_CONFIG", around.path("docker")).run()
    };
    for (given, missing) in
        [("POSTGRES_PASSWORD", "FORGE_TOKEN"), ("FORGE_TOKEN", "POSTGRES_PASSWORD")]
    {
        around.write(".env", format!("{given}=x"));
        config().exits(1).says(&format!("{missing} is missing a value"));
    }
    around.write(".env", format!("POSTGRES_PASSWORD='{PASSWORD}'\nFORGE_TOKEN={TOKEN}\n"));
    around.write("worker.env", "MODEL_API_KEY=needed\n");
    serde_json::from_str(&config().exits(0).stdout).unwrap()
}

#[test]
#[ignore = "needs docker-compose and Postgres: see .ci/compose"]
fn the_services_take_a_job_to_a_pushed_branch_that_the_server_shows() {
    let fleet = Fleet::new("12s");
    let Compose { services, configs } = read(&fleet);
    let [postgres, server, worker] = ["postgres", "server", "worker"].map(|name| &services[name]);
    let dockerfile = fs::read_to_string(checkout().join("Dockerfile")).unwrap();
    for service in services.values() {
        assert!(service.ports.iter().all(|port| port.host_ip == "127.0.0.1"));
        let mut stages = service.build.iter().map(|build| format!(" AS {}\n", build.target));
        assert!(stages.all(|stage| dockerfile.contains(&stage)));
    }

    // What the image does when it first starts. The user's name is taken on this server.
    let [user, password, database] =
        ["USER", "PASSWORD", "DB"].map(|it| &postgres.environment[&format!("POSTGRES_{it}")]);
    let real = Url::parse(&env::var("FORGE_TEST_POSTGRES").unwrap()).unwrap();
    let (own, real_port) = (format!("compose_{user}"), real.port().unwrap().to_string());
    fleet.database.execute(&format!("CREATE ROLE {own} SUPERUSER LOGIN PASSWORD '{password}'"));
    fleet.database.execute(&format!("CREATE DATABASE {database} OWNER {own}"));

    let (published, mount) = (&server.ports[0], &worker.configs[0]);
    let mapped = |port: &str| {
        [
            (published.target.to_string(), port.into()),
            ("0.0.0.0".into(), published.host_ip.clone()),
            (format!("{user}@postgres:5432"), format!("{own}@127.0.0.1:{real_port}")),
            (mount.target.clone(), configs[&mount.source].file.clone()),
        ]
    };
    let home = |name| fleet.around.path(&format!("volumes/{name}"));
    let ready = postgres.run(&postgres.healthcheck.test, &home("postgres"), &[]);
    ready.env("PGPORT", &real_port).run().exits(0);

    // Its image has neither git nor cargo.
    let on_server = |words: &[String], port: &str| {
        server.run(words, &home("server"), &mapped(port)).env("PATH", "/nowhere")
    };
    let mut serving = on_server(server.command.as_ref().unwrap(), "0").spawn();
    let printed = serving.first_output();
    let port = printed.lines().next().unwrap().rsplit(':').next().unwrap();
    on_server(&server.healthcheck.test, port).run().exits(0);

    let on_worker =
        |words: &[String]| fleet.equip(worker.run(words, &home("workers"), &mapped(port)));
    on_worker(&worker.healthcheck.test).run().exits(2).says("sends no heartbeat");
    let workers = ["0", "1"].map(|number| {
        let folder = home("workers").join("workers").join(number);
        share_builds(&folder);
        let started = on_worker(worker.command.as_ref().unwrap()).spawn();
        started.until_it_says(&format!("works in {}", folder.display()))
    });
    let add = "forge-harness jobs add a".split(' ').map(Into::into).collect::<Vec<_>>();
    let id = on_server(&add, port).run().exits(0).stdout.trim().to_owned();

    let client = Client::new(port.parse().unwrap());
    let first = |path| client.get(path).token(TOKEN).send().is(200).json()["items"][0].clone();
    let state = || first("/api/jobs")["state"].clone();
    let serving = serving.until(|| state() != "queued" && state() != "running");
    let (job, improved) = (first("/api/jobs"), first("/api/loops"));
    let pushed = fleet.git(&format!("-C a.git rev-parse {}", branch(&id)));
    assert!(job["state"] == "done" && job["commit"] == *pushed, "{job:#}");
    assert!(improved["branch"] == branch(&id) && improved["head"] == *pushed, "{improved:#}");
    let variables = fleet.around.read("proposer.env");
    assert!(variables.contains("MODEL_API_KEY=needed") && !variables.contains(PASSWORD));
    on_worker(&worker.healthcheck.test).run().exits(0);

    for process in workers.into_iter().chain([serving]) {
        signal(&process, Signal::TERM);
        process.wait().exits(0).omits(PASSWORD);
    }
}
