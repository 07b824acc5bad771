//! The hosts of a cloud's regions join an allowlist.

use serde_json::json;

use super::settings;
use crate::support::*;

fn hosts(w: &World, agent: &str, variables: &[(&str, &str)]) -> Vec<String> {
    w.fake_agent(agent);
    let options = args!["-p", "offline-tools"];
    let mut plan = w.subcommand(args!["plan", "--json"], options, args![agent]);
    for (name, value) in variables {
        plan = plan.env(name, value);
    }
    let network = &plan.run().ok().json()["network"];
    assert_eq!(network["private"], json!([]));
    let hosts = strings(&network["hosts"]).into_iter();
    hosts
        .filter(|host| host.contains("-aiplatform"))
        .map(Into::into)
        .collect()
}

#[test]
fn only_the_region_in_use_is_allowed() {
    let w = World::plain();
    let host = ["europe-west1-aiplatform.googleapis.com"];
    let location = |value| hosts(&w, "gemini", &[("GOOGLE_CLOUD_LOCATION", value)]);
    assert_eq!(location("europe-west1"), host);
    assert!(location("example.com/").is_empty() && location("*.a").is_empty());
    w.file(
        w.home.join(".gemini/.env"),
        "GOOGLE_CLOUD_LOCATION=europe-west1\r\n",
    );
    assert_eq!(hosts(&w, "gemini", &[]), host);

    let region = ("CLOUD_ML_REGION", "europe-west1");
    let vertex = ("CLAUDE_CODE_USE_VERTEX", "1");
    assert!(hosts(&w, "claude", &[region]).is_empty());
    assert_eq!(hosts(&w, "claude", &[region, vertex]), host);
    assert_eq!(
        hosts(&w, "claude", &[vertex]),
        ["us-east5-aiplatform.googleapis.com"]
    );
    let variables = json!({region.0: region.1, vertex.0: vertex.1});
    settings(&w, ".claude/settings.json", json!({"env": variables}));
    assert_eq!(hosts(&w, "claude", &[]), host);
}
