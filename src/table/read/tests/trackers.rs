//! What is peculiar to each tracker's export, and what is said of the columns that were chosen or missed.

use super::*;

fn ticket(read: &Outcome, at: usize) -> Value {
    json!(["item_id", "title", "text"].map(|name| read.column(name)[at].clone()))
}

#[test]
fn each_export_gives_the_id_the_title_and_the_text_that_people_see() {
    let paragraphs = json!({"type": "doc", "content": [
        {"type": "paragraph", "content": [{"type": "text", "text": "As "}, {"type": "text", "text": "CSV"}]},
    ]});
    let jira = |description: Value| {
        let fields =
            json!({"summary": "Export", "description": description, "subtasks": [{"id": 1}]});
        json!({"id": "10001", "key": "S-1", "fields": fields})
    };
    let card = json!({"id": "S-1", "name": "Export", "desc": "As CSV"});
    let label = json!({"id": "l", "name": "bug", "description": "Red"});
    let azure = json!({"System.WorkItemType": "Bug", "System.Title": "Export", "System.Description": "<p>As CSV</p>"});
    for file in [
        json!({"id": "b", "name": "Board", "desc": "", "labels": [label], "cards": [card]})
            .to_string(),
        json!({"startAt": 0, "total": 1, "issues": [jira("As CSV".into())]}).to_string(),
        jira(paragraphs).to_string(),
        json!({"count": 1, "value": [{"id": "S-1", "fields": azure}]}).to_string(),
        json!({"data": {"team": {"issues": {"edges": [{"node": card}]}}}}).to_string(),
        json!({"number": "S-1", "title": "Export", "body": "As CSV", "labels": [label]})
            .to_string(),
        "Résumé,Clé de ticket,ID de ticket,Description\nExport,S-1,10001,As CSV".into(),
        "Zusammenfassung;Vorgangsschlüssel;Beschreibung\nExport;S-1;As CSV".into(),
        "number,short_description,description\nS-1,Export,As CSV".into(),
        "ID,Work Item Type,Title 1,Title 2,Description\nS-1,Task,,Export,<div>As CSV</div>".into(),
        "ID,Work Item Type,Title,Description,Repro Steps\nS-1,Bug,Export,,<div>As CSV</div>".into(),
    ] {
        let read = tickets("export", &file);
        assert_eq!(ticket(&read, 0), json!(["S-1", "Export", "As CSV"]), "{file}");
        assert_eq!(read.notices(), "", "{file}");
    }
}

#[test]
fn azure_devops_keeps_markdown_and_adds_the_acceptance_criteria() {
    let file = "ID,Work Item Type,Title,Description,Acceptance Criteria\n\
        2,Story,T,\"Return `List<Order>`, no `</p>`.\n\nKeep it.\",<div>It works</div>";
    let expected = "Return `List<Order>`, no `</p>`.\n\nKeep it.\n\nAcceptance Criteria:\nIt works";
    assert_eq!(tickets("a.csv", file).column("text"), json!([expected]));
    let chosen = read("a.csv", file, ItemKind::Tickets, &["text=Description"]);
    assert!(chosen.column("text")[0].as_str().unwrap().ends_with("Keep it."));
}

#[test]
fn pull_requests_are_no_tickets_unless_there_is_nothing_else() {
    let pull = json!({"number": 2, "title": "B", "body": "", "pull_request": {"url": "x"}});
    let both = tickets("a.json", json!([pull, {"number": 1, "title": "A"}]).to_string());
    assert_eq!(both.column("title"), json!(["A"]));
    assert_eq!(both.notices(), "a.json: pull requests were left out: 1");
    assert_eq!(tickets("a.json", json!([pull]).to_string()).column("title"), json!(["B"]));
}

#[test]
fn only_linear_escapes_with_an_apostrophe() {
    let rows = "W-1,Web,'=1,\"'- a\n- b\",\nW-2,Web,'Tis so,,";
    let linear = tickets("a.csv", format!("ID,Team,Title,Description,Cycle Number\n{rows}"));
    assert_eq!(ticket(&linear, 0), json!(["W-1", "=1", "- a\n- b"]));
    assert_eq!(linear.column("title")[1], "'Tis so");
    let other = tickets("a.csv", format!("ID,Team,Title,Description,Sprint\n{rows}"));
    assert_eq!(other.column("title")[0], "'=1");
}

#[test]
fn a_column_is_neither_missed_nor_preferred_without_a_word() {
    let polish = "Podsumowanie,Klucz,Description\nA,S-1,B";
    let notices = tickets("a.csv", polish).notices().to_owned();
    assert!(notices.contains("no ids were found") && notices.contains("no titles were found"));
    let settled = read("a.csv", polish, ItemKind::Tickets, &["id=", "title=Podsumowanie"]);
    assert_eq!(settled.notices(), "");
    assert_eq!(
        tickets("a.csv", "id,Title,Notes,Description,Body\n1,A,B,C,").notices(),
        "a.csv: `text` is `Description`, and not `Notes`; `--column 'text=Notes'` changes it"
    );
}

#[test]
fn jiras_work_item_type_does_not_silence_the_word_on_a_second_text() {
    let read =
        tickets("t.csv", "Issue key,Work item type,Summary,Description,Notes\nA-1,Bug,a,b,c");
    assert!(read.notices().contains("`text` is `Description`, and not `Notes`"));
}

#[test]
fn a_front_matters_text_is_kept_whatever_yaml_takes_it_for() {
    assert_eq!(tickets("t.md", "---\ntitle: a\ntext: 404\n---").column("text"), json!(["404"]));
}
