//! `comment`: a person's review, line by line.

use serde_json::json;

use super::{Target, Waiting, turn};
use crate::arguments::{Globals, text_or_stdin};
use crate::failure::Outcome;
use crate::view;

#[derive(clap::Subcommand)]
pub enum Comment {
    /// Remark on one line. The agent is not told until you send
    Add {
        #[command(flatten)]
        target: Target,
        /// The file from the top of the repository, and the line
        #[arg(value_name = "FILE:LINE", value_parser = place)]
        place: (String, u32),
        /// The remark. `-` reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Count the line in the base, as for one that was deleted
        #[arg(long)]
        in_base: bool,
    },
    /// Show the comments that have not been sent
    List(Target),
    /// Take one back
    Remove {
        #[command(flatten)]
        target: Target,
        /// Its number
        number: u32,
    },
    /// Send them all as one message, and wait for that turn
    Send {
        #[command(flatten)]
        target: Target,
        /// Something to say in front of them
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
        #[command(flatten)]
        waiting: Waiting,
    },
}

fn place(typed: &str) -> Result<(String, u32), &'static str> {
    let place = typed.rsplit_once(':').and_then(|(path, line)| Some((path.to_owned(), line.parse().ok()?)));
    place.ok_or("write it as in `src/lib.rs:42`")
}

impl Comment {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (Self::Add { target, .. } | Self::List(target) | Self::Remove { target, .. } | Self::Send { target, .. }) =
            &self;
        let (client, attempt) = target.find(globals).await?;
        let id = &attempt.id;
        let attempt = match self {
            Self::List(_) => attempt,
            Self::Add { place: (path, line), text, in_base, .. } => {
                let input = json!({ "attemptId": id, "path": path, "line": line, "inBase": in_base, "text": text_or_stdin(text)? });
                client.change_attempt("addComment", input).await?
            }
            Self::Remove { number, .. } => {
                client.change_attempt("removeComment", json!({ "attemptId": id, "number": number })).await?
            }
            Self::Send { note, waiting, .. } => {
                return turn::queue(
                    globals,
                    &client,
                    "sendComments",
                    json!({ "attemptId": id, "note": note }),
                    &waiting,
                )
                .await;
            }
        };
        globals.report(&attempt, || match attempt.comments.is_empty() {
            true => format!("{} has no comments that wait to be sent.", attempt.short_id),
            false => {
                let send =
                    view::next_steps(vec![(format!("comment send {}", attempt.short_id), "give them to the agent")]);
                view::sections(attempt.comments.iter().map(view::evidence::comment).chain([send]))
            }
        })
    }
}
