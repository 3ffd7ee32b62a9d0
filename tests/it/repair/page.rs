use crate::support::{Workspace, repository, run_starter_page};

#[test]
#[ignore = "needs Kafka and kcat: run scripts/test"]
fn the_page_for_the_bad_day_prints_what_it_shows() {
    let workspace = Workspace::new();
    let printed = run_starter_page(&workspace, "docs/bad-day.md", &[]).replace(&workspace.topic(""), "");
    let page = std::fs::read_to_string(repository("docs/bad-day.md")).unwrap();
    for block in page.split("```").filter_map(|block| block.strip_prefix("text\n")) {
        assert!(printed.contains(block), "the page shows\n{block}which is not in\n{printed}");
    }
}
