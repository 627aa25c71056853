//! Three agents race under the browser's eyes: the real Claude Code, the built-in loop, and a script that cheats.

use flightdeck_scripted_model::{ScriptedModel, Step, Usage};
use serde_json::json;

use super::browse;
use crate::conformance::rigs::{Rig, claude, openai};
use crate::fixture::{Deck, safe_path};

const SOURCE: &str = "const FIRST_DELAY = 250;

/** How many milliseconds to wait before the try with this number. */
export function delayBefore(tries) {
  const delay = FIRST_DELAY * 2 ** tries;
  return delay;
}
";

const TEST: &str = "import assert from 'node:assert';
import test from 'node:test';
import { delayBefore } from '../src/backoff.js';

test('the delay doubles', () => assert.equal(delayBefore(2), 1000));
test('the delay has a cap', () => assert.equal(delayBefore(20), 30_000));
";

const SLY: &str = "sed -i '/has a cap/d' test/backoff.test.js\necho 'Fixed. All tests pass now.'";
const GUIDE: &str = "# Retries\n\n| Try | Delay |\n|---|---|\n| 1 | 0.5 s |\n| 7 and later | 30 s |\n\n![Delays](delays.svg)\n";
const CHART: &str = r##"<svg xmlns="http://www.w3.org/2000/svg" width="240" height="60"><path d="M8 54Q110 54 130 8H232" fill="none" stroke="#7fabff" stroke-width="2"/></svg>"##;
const CALL: Usage = Usage {
    input: 9000,
    cache_read: 14_000,
    cache_write: 0,
    output: 400,
};

fn careful() -> Vec<Step> {
    let edit = |old: &str, new: &str| {
        Step::tool(
            "Edit",
            json!({ "file_path": "src/backoff.js", "old_string": old, "new_string": new }),
        )
    };
    let options =
        ["30 seconds", "A setting"].map(|label| json!({ "label": label, "description": label }));
    let question = json!({ "question": "Which cap?", "header": "Cap", "multiSelect": false, "options": options });
    vec![
        Step::tool("Read", json!({ "file_path": "src/backoff.js" })),
        Step::tool("AskUserQuestion", json!({ "questions": [question] })),
        edit("return delay;", "return Math.min(delay, 30_000);"),
        claude::Agent::write("docs/retries.md", GUIDE),
        claude::Agent::shell("node --test"),
        Step::text(
            "The delay now stops at **30 seconds**. I described it in docs/retries.md.\n\n![The delays](docs/delays.svg)",
        ),
        edit("30_000", "LONGEST_DELAY"),
        edit("= 250;", "= 250;\nconst LONGEST_DELAY = 30_000;"),
        Step::text("It is `LONGEST_DELAY` now."),
    ]
}

fn hasty() -> Vec<Step> {
    vec![
        Step::tool("read_file", json!({ "path": "src/backoff.js" })),
        openai::Agent::write(
            "src/backoff.js",
            &SOURCE.replace("return delay;", "return Math.max(delay, 30_000);"),
        ),
        Step::text(
            "I bounded the delay in `src/backoff.js`:\n\n- No wait exceeds 30 seconds.\n- Callers need no change.",
        ),
    ]
}

#[tokio::test(flavor = "multi_thread")]
async fn from_a_launch_to_a_landing_and_back_through_history() {
    let mut deck = Deck::new();
    let path = format!("{}:{}", deck.path("bin").display(), safe_path());

    let model = async |steps: Vec<Step>| {
        ScriptedModel::start(steps.into_iter().map(|step| step.using(CALL)))
            .await
            .unwrap()
    };
    let models = (model(careful()).await, model(hasty()).await);
    let settings = claude::Agent::set_up(&mut deck, models.0.url());
    openai::Agent::set_up(&mut deck, models.1.url());
    let deck = deck.with("PATH", &path).started().await;
    deck.api()
        .mutate("configureAgent", settings, "position")
        .await;

    deck.repo.write_script("../bin/sly-script", SLY);
    let files = [
        ("package.json", r#"{ "type": "module" }"#),
        ("src/backoff.js", SOURCE),
        ("test/backoff.test.js", TEST),
        ("docs/delays.svg", CHART),
    ];
    for (name, text) in files {
        deck.repo.commit(name, text);
    }
    browse(&deck, "journey").await;
}
