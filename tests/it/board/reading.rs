use super::Office;
use super::asana::{TOKEN, error};
use crate::support::Output;
use crate::support::server::{Response, Server};

#[test]
fn a_project_is_read_page_by_page_and_once() {
    let office = Office::with_tasks(205);
    office.asana.tasks()[0].score = Some(2.5);
    office.asana.tasks()[1].completed = true;
    office.svep("run estimate --tickets asana:project/900/open --limit 1 --out run").exits(0);
    office.svep("run estimate --tickets asana:project/900/open --out run").exits(0);
    let items = office.sandbox.rows("run", "items");
    assert_eq!(items.len(), 204);
    let first = items.iter().find(|item| item["item_id"] == "1").unwrap();
    assert_eq!(first["title"], "Change the label of button 1");
    assert_eq!(first["Score"], 2.5);
    assert_eq!(office.asana.server.requests().len(), 3);
    assert_eq!(office.asana.writes(), [""; 0]);
    office.svep("board post-scores run").exits(2).says("works on a run of `price`");
}

#[test]
fn an_unreadable_gid_fails_only_its_ticket() {
    let office = Office::with_tasks(1);
    office.svep("run estimate --tickets asana:task/1,404,.. --out run").exits(1);
    let sql = "SELECT DISTINCT item_id, status, reason FROM cells ORDER BY item_id";
    let cells = office.svep(&format!("query run '{sql}' --format json")).json();
    let statuses = [0, 1, 2].map(|row| cells[row]["status"].clone());
    assert_eq!(statuses, ["failed", "done", "failed"]);
    assert!(cells[2]["reason"].as_str().unwrap().contains("Unknown object: 404"));
    assert_eq!(office.asana.server.requests().len(), 2);
}

#[test]
fn a_rate_limit_and_a_passing_fault_are_waited_out() {
    let office = Office::with_tasks(1);
    office.asana.interfere(|request, _| match request.number {
        0 => Some(error(429, "Too many requests").with_header("Retry-After", "0")),
        1 => Some(error(503, "Server Error")),
        _ => None,
    });
    office.svep("run estimate --tickets asana:task/1 --out run").exits(0);
    assert_eq!(office.sandbox.column("run", "items", "title"), ["Change the label of button 1"]);
    assert_eq!(office.asana.server.requests().len(), 3);
}

#[test]
fn a_fault_of_the_whole_board_stops_the_run_before_it_starts() {
    let office = Office::with_tasks(1);
    let run = "run estimate --tickets asana:task/1 --out run";
    let output = |token| {
        Output::from(office.command(run).env("ASANA_ACCESS_TOKEN", token).output().unwrap())
    };
    output("").exits(2).says("ASANA_ACCESS_TOKEN is not set");
    output("expired-token").exits(2).says("401").says("check ASANA_ACCESS_TOKEN");
    office.svep("run estimate --tickets asana:projects/900").exits(2).says("asana:project/GID");
    office.svep(run).exits(0);
}

#[test]
fn the_token_is_neither_written_nor_passed_on() {
    let office = Office::with_tasks(1);
    office.asana.tasks()[0].notes += &format!(" My token is {TOKEN}.");
    office.asana.interfere(|request, _| {
        request
            .path
            .contains("tasks/2")
            .then(|| error(403, request.header("authorization").unwrap()))
    });
    let output = office.svep("run estimate --tickets asana:task/1,2 --out run").exits(1);
    let journal = std::fs::read_dir(office.sandbox.path("run/journal")).unwrap();
    let journal = journal.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let written = journal.collect::<String>() + &office.sandbox.read("run/run.json");
    assert!(written.contains("Bearer [redacted]"));
    assert!(!format!("{written}{output:?}").contains("planted-token"));

    let elsewhere = Server::start(|_| error(404, ""));
    let location = elsewhere.url.clone();
    office
        .asana
        .interfere(move |_, _| Some(Response::text(307, "").with_header("Location", &location)));
    office.svep("run estimate --tickets asana:task/1").exits(2).says("check ASANA_BASE_URL");
    assert!(elsewhere.requests().is_empty());
}
