//! `comment`: a person's review, line by line.

use super::turn::Queued;
use super::{Target, Waiting, turn};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::mutations;
use crate::failure::Outcome;
use crate::reply::Attempt;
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

mutations! {
    #[derive(cynic::InputObject)]
    add_comment(AddCommentInput { attempt_id: String, path: String, line: u32, in_base: bool, text: String }),
    remove_comment(RemoveCommentInput { attempt_id: String, number: u32 }) -> "AttemptPayload" { attempt: Attempt };
    send_comments(SendCommentsInput { attempt_id: String, note: Option<String> }) -> Queued;
}

fn place(typed: &str) -> Result<(String, u32), &'static str> {
    let place = typed
        .rsplit_once(':')
        .and_then(|(path, line)| Some((path.to_owned(), line.parse().ok()?)));
    place.ok_or("write it as in `src/lib.rs:42`")
}

impl Comment {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (Self::Add { target, .. }
        | Self::List(target)
        | Self::Remove { target, .. }
        | Self::Send { target, .. }) = &self;
        let (client, attempt) = target.find(globals).await?;
        let attempt_id = attempt.id.clone();
        let attempt = match self {
            Self::List(_) => attempt,
            Self::Add {
                place: (path, line),
                text,
                in_base,
                ..
            } => {
                client
                    .mutate(AddCommentInput {
                        attempt_id,
                        path,
                        line,
                        in_base,
                        text: text_or_stdin(text)?,
                    })
                    .await?
            }
            Self::Remove { number, .. } => {
                client
                    .mutate(RemoveCommentInput { attempt_id, number })
                    .await?
            }
            Self::Send { note, waiting, .. } => {
                return turn::queue(
                    globals,
                    &client,
                    SendCommentsInput { attempt_id, note }.into(),
                    &waiting,
                )
                .await;
            }
        };
        globals.report(&attempt, || match attempt.comments.is_empty() {
            true => format!("{} has no comments that wait to be sent.", attempt.short_id),
            false => {
                let send = view::next_steps(vec![(
                    format!("comment send {}", attempt.short_id),
                    "give them to the agent",
                )]);
                view::sections(
                    attempt
                        .comments
                        .iter()
                        .map(view::evidence::comment)
                        .chain([send]),
                )
            }
        })
    }
}
