//! What only happens on a terminal: colour, live lines, and questions.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use flightdeck_scripted_model::{ScriptedModel, Step};
use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use super::{Started, assert_mentions, json, reviewed, text};
use crate::component;
use crate::fixture::{Deck, PROGRAM, until};

/// A command in the foreground of a terminal of its own.
pub struct OnTerminal {
    child: Box<dyn ChildWrapper>,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: std::thread::JoinHandle<()>,
}

impl OnTerminal {
    pub fn new(deck: &Deck, args: &[&str]) -> Self {
        let keyboard = File::from(
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap(),
        );
        grantpt(&keyboard)
            .and_then(|()| unlockpt(&keyboard))
            .unwrap();
        let device = ptsname(&keyboard, []).unwrap().into_string().unwrap();
        // The first terminal that a session's leader opens becomes its controlling one.
        let mut shell = tokio::process::Command::new("sh");
        shell
            .args(["-c", r#"exec "$@" <>"$0" >&0 2>&0"#, &device, PROGRAM])
            .args(args)
            .current_dir(&deck.repo.path);
        shell
            .env_clear()
            .env("TERM", "xterm")
            .envs(&deck.environment)
            .kill_on_drop(true);
        let child = CommandWrap::from(shell)
            .wrap(ProcessSession)
            .spawn()
            .unwrap();

        let screen = Arc::new(Mutex::new(Vec::new()));
        let mut output = keyboard.try_clone().unwrap();
        let shown = screen.clone();
        let mut buffer = [0; 4096];
        let reader = std::thread::spawn(move || {
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self {
            child,
            keyboard,
            screen,
            reader,
        }
    }

    fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    pub async fn shows(&self, part: &str, times: usize) {
        until(part, async || self.screen().matches(part).count() >= times).await;
    }

    pub fn types(&mut self, line: &str) {
        writeln!(self.keyboard, "{line}").unwrap();
    }

    /// All that was written to the screen.
    pub async fn exits(mut self, code: i32) -> String {
        until("the command ends", async || {
            self.child.try_wait().unwrap().is_some() && self.reader.is_finished()
        })
        .await;
        assert_eq!(
            self.child.try_wait().unwrap().unwrap().code(),
            Some(code),
            "{}",
            self.screen()
        );
        self.screen()
    }
}

#[tokio::test]
async fn colour_is_for_a_terminal_without_no_color_and_is_never_the_agents() {
    let deck = Deck::new();
    let attempt = reviewed(&deck, r"printf '\033[2J\n' > file").await;
    assert_mentions(
        &OnTerminal::new(&deck, &["diff", &attempt]).exits(0).await,
        "\x1b[32m+␛[2J\x1b[0m",
    );
    assert!(!deck.cli(&["list"]).await.stdout.contains('\x1b'));

    let deck = deck.with("NO_COLOR", "1");
    for (args, code) in [
        (&["diff", &attempt][..], 0),
        (&["list"], 0),
        (&["land", &attempt], 1),
        (&["fly"], 2),
    ] {
        let screen = OnTerminal::new(&deck, args).exits(code).await;
        assert!(!screen.is_empty() && !screen.contains('\x1b'), "{screen:?}");
    }
}

#[tokio::test]
async fn delete_asks_and_takes_only_a_yes() {
    let deck = Deck::new();
    let flight = json(&deck, &["create", "A draft"]).await;
    for (typed, code, left) in [("", 1, 1), ("y", 0, 0)] {
        let mut delete = OnTerminal::new(&deck, &["delete", text(&flight["shortId"])]);
        delete.shows("[y/N]", 1).await;
        delete.types(typed);
        delete.exits(code).await;
        assert_eq!(json(&deck, &["list"]).await.as_array().unwrap().len(), left);
    }
}

/// The pinned Claude Code, with a model that has it run each of `commands`.
async fn claude_running(commands: &[&str]) -> (Deck, ScriptedModel) {
    let program = component::claude();
    let steps = commands
        .iter()
        .map(|command| Step::tool("Bash", json!({ "command": command })));
    let model = ScriptedModel::start(steps.chain([Step::text("Done")]))
        .await
        .unwrap();
    let mut deck = Deck::new();
    deck.environment.extend(component::claude_environment(
        model.url(),
        &deck.path("home"),
    ));
    json(
        &deck,
        &[
            "agent",
            "set",
            "claude",
            "--program",
            program.to_str().unwrap(),
        ],
    )
    .await;
    (deck, model)
}

const ASK_CLAUDE: [&str; 4] = ["run", "Work", "--agent", "claude:claude-sonnet-4-6"];

async fn changed_files(deck: &Deck, attempt: &str) -> Vec<String> {
    let files = json(deck, &["diff", attempt, "--stat"]).await["diff"]["files"].take();
    files
        .as_array()
        .unwrap()
        .iter()
        .map(|file| text(&file["path"]).to_owned())
        .collect()
}

#[tokio::test]
async fn permission_is_asked_inline_and_the_question_goes_when_it_is_answered_elsewhere() {
    let long = format!("sh -c 'echo {} > first'", "x".repeat(300));
    let commands = [&long, "sh -c 'echo > second'", "sh -c 'echo > third'"];
    let (deck, _model) = claude_running(&commands).await;
    let mut run = OnTerminal::new(&deck, &ASK_CLAUDE);
    run.shows("Allow it?", 1).await;
    assert_mentions(&run.screen(), &long);
    run.types("maybe");
    run.shows("Allow it?", 2).await;
    run.types("y");
    run.shows("Allow it?", 3).await;
    run.types("n");
    run.shows("Allow it?", 4).await;

    let attempt = text(&json(&deck, &["list"]).await[0]["attempts"][0]["shortId"]).to_owned();
    json(&deck, &["answer", &attempt, "allow"]).await;
    assert_mentions(&run.exits(0).await, "no longer waits for an answer");
    assert_eq!(changed_files(&deck, &attempt).await, ["first", "third"]);
}

#[tokio::test]
async fn without_a_terminal_a_request_is_printed_with_the_command_that_answers_it() {
    let (deck, model) = claude_running(&["sh -c 'echo > file'"]).await;
    let run = Started::new(&deck, &ASK_CLAUDE);
    run.writes("stderr", "or `always` or `deny`").await;
    let told = run.written("stderr");
    assert_mentions(&told, "sh -c 'echo > file'");
    let request = told
        .split_once("flightdeck answer ")
        .unwrap()
        .1
        .split(' ')
        .next()
        .unwrap();

    let attempt = json(
        &deck,
        &["answer", request, "deny", "--reason", "Not in this tree"],
    )
    .await;
    run.end().await.exits(0);
    assert!(
        model
            .requests()
            .last()
            .unwrap()
            .mentions("Not in this tree")
    );
    assert!(changed_files(&deck, text(&attempt["id"])).await.is_empty());
}

#[tokio::test]
async fn chat_goes_on_reading_messages_until_the_end_of_input() {
    let deck = Deck::new();
    let mut chat = OnTerminal::new(
        &deck,
        &["chat", "First", "--agent", "cmd:sed 's/^/Heard: /'"],
    );
    chat.shows("> ", 1).await;
    chat.types("");
    chat.shows("> ", 2).await;
    chat.types("Mind The Case");
    chat.shows("> ", 3).await;
    chat.keyboard.write_all(b"\x04").unwrap();
    let screen = chat.exits(0).await;
    assert_eq!(screen.matches("Heard: ").count(), 2, "{screen}");
    assert_mentions(&screen, "Heard: Mind The Case");
}

fn two_questions() -> Step {
    let option = |label| json!({ "label": label, "description": label });
    let question = |text, one, other| json!({ "question": text, "header": "Choice", "multiSelect": false, "options": [option(one), option(other)] });
    let questions = [
        question("Which colour?", "Red", "Blue"),
        question("Which size?", "Small", "Large"),
    ];
    Step::tool("AskUserQuestion", json!({ "questions": questions }))
}

#[tokio::test]
async fn questions_and_pending_edits_are_asked_inline_and_the_reply_shows_once() {
    let (deck, model) = claude_running(&[]).await;
    let write = Step::tool(
        "Write",
        json!({ "file_path": deck.repo.path.join("new"), "content": "Navy\n" }),
    );
    model.extend([two_questions(), write, Step::text("All painted")]);
    let mut chat = OnTerminal::new(
        &deck,
        &[
            "chat",
            "Hello",
            "--agent",
            ASK_CLAUDE[3],
            "--permissions",
            "manual",
        ],
    );
    chat.shows("> ", 1).await;
    chat.types("Paint it");
    chat.shows("Your reply: ", 1).await;
    assert_mentions(&chat.screen(), "2. Blue");
    chat.types("2");
    chat.shows("Your reply: ", 2).await;
    chat.types("Quite Huge");
    chat.shows("Allow it?", 1).await;
    assert_mentions(&chat.screen(), "+Navy");
    chat.types("y");
    chat.shows("> ", 2).await;
    chat.keyboard.write_all(b"\x04").unwrap();

    assert_eq!(chat.exits(0).await.matches("All painted").count(), 1);
    assert!(
        model.requests()[2].mentions("=\"Blue\"") && model.requests()[2].mentions("Quite Huge")
    );
    assert_eq!(deck.repo.read("new"), "Navy\n");
}

#[tokio::test]
async fn without_a_terminal_questions_are_answered_by_reply_and_an_aside_prints_its_answer() {
    let (deck, model) = claude_running(&[]).await;
    model.extend([
        two_questions(),
        Step::text("Noted"),
        Step::text("It was teal"),
    ]);
    let id = text(&json(&deck, &["chat", "Hello", "--agent", ASK_CLAUDE[3]]).await["shortId"])
        .to_owned();
    let send = Started::new(&deck, &["send", &id, "Paint it"]);
    send.writes("stderr", " TEXT TEXT`").await;
    assert_eq!(json(&deck, &["attention"]).await[0]["kind"], "QUESTIONS");
    assert_eq!(
        super::refusal(&deck, &["reply", &id, "Teal"]).await["code"],
        "INVALID_INPUT"
    );
    json(&deck, &["reply", &id, "Teal", "Small"]).await;
    assert_eq!(send.end().await.exits(0).stdout, "Noted\n");

    assert_eq!(
        deck.cli(&["aside", &id, "Which was it?"])
            .await
            .exits(0)
            .stdout,
        "It was teal\n"
    );
    assert!(model.requests().last().unwrap().mentions("Teal"));
}
