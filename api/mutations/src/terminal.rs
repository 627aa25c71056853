//! Mutations on terminals. What is typed is no event, so those give the head of the log as their position.

use async_graphql::{Context, ID, Object};
use base64::prelude::{BASE64_STANDARD, Engine};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::workspace::Program;
use flightdeck_domain::{Problem, TerminalId, Text, workspace};
use flightdeck_kernel::log::Done;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::workspace::Terminal;
use flightdeck_schema::{Result, app};
use flightdeck_team::message::inbox_message;
use flightdeck_workspace::{Input, LocationInput, kill_terminal, open_terminal, type_into};

use crate::{caller, input, inputs_on, payload};

pub(crate) fn program(name: Option<String>, args: Option<Vec<String>>) -> Program {
    Program {
        name,
        args: args.into_iter().flatten().map(Text::short).collect(),
    }
}

input! {
    /// A terminal outside any workspace.
    struct OpenTerminalInput {
        /// One that `terminal_programs` allows. The default is a shell.
        program: Option<String>,
        /// That program's.
        args: Option<Vec<String>>,
        /// The default is the server's machine.
        host: Option<String>,
        /// Where it starts. The default is a worker's first root, or an SSH user's home.
        folder: Option<String>,
        /// An attempt or a conversation, whose host and folder it takes in place of those.
        beside: Option<ID>,
        /// Laid over the server's, on its machine. They are never logged.
        #[graphql(secret)]
        environment: Environment,
    }
}

inputs_on! {
    terminal_id: "The terminal.";

    /// What to type. It takes one of its three fields.
    struct WriteTerminalInput {
        /// Keys, where `\r` is Enter.
        #[graphql(secret)]
        text: Option<String>,
        /// The same, as bytes.
        #[graphql(secret)]
        base64: Option<String>,
        /// A message of an inbox. It is typed as one line, with no control characters and no Enter.
        message_id: Option<ID>,
    }

    /// A size. The latest holds for every viewer.
    struct ResizeTerminalInput {
        /// 1 to 1,000.
        columns: u32,
        /// 1 to 1,000.
        rows: u32,
    }

    /// A terminal to end.
    struct KillTerminalInput {
        /// Whether its transcript goes too.
        remove: Option<bool>,
    }
}

payload! {
    /// A terminal after a change.
    struct TerminalPayload {
        /// The terminal.
        terminal: Terminal,
    }
}

impl TerminalPayload {
    async fn of(context: &Context<'_>, done: Done<TerminalId>) -> Result<Self> {
        let terminal = Terminal(
            app(context)
                .log()
                .row::<workspace::Terminal>(&done.reply)
                .await?,
        );
        Ok(Self {
            terminal,
            position: Position(done.position),
        })
    }

    async fn typed(
        context: &Context<'_>,
        id: &ID,
        input: Input,
        key: Option<String>,
    ) -> Result<Self> {
        let terminal = Terminal(
            type_into(
                &app(context).workspace,
                &caller(context, None)?,
                id,
                input,
                key,
            )
            .await?,
        );
        Ok(Self {
            terminal,
            position: Position(app(context).log().check_position(None, None).await?),
        })
    }
}

#[derive(Default)]
pub struct TerminalMutations;

#[Object]
impl TerminalMutations {
    /// Starts a program in a terminal of 80 by 24.
    async fn open_terminal(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The terminal.")] input: OpenTerminalInput,
    ) -> Result<TerminalPayload> {
        let at = LocationInput {
            host: input.host,
            folder: input.folder,
            beside: input.beside.map(|id| id.0),
        };
        let caller = caller(context, input.idempotency_key)?;
        TerminalPayload::of(
            context,
            open_terminal(
                &app(context).core,
                &caller,
                at,
                program(input.program, input.args),
                &input.environment,
            )
            .await?,
        )
        .await
    }

    /// Types into it. An idempotency key holds only against the write just before, on the same server.
    async fn write_terminal(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The keys.")] input: WriteTerminalInput,
    ) -> Result<TerminalPayload> {
        let typed = match (
            input.text,
            input.base64.map(|it| BASE64_STANDARD.decode(it)),
            input.message_id,
        ) {
            (text, None, None) => Input::Keys(text.unwrap_or_default().into()),
            (None, Some(Ok(bytes)), None) => Input::Keys(bytes),
            (None, None, Some(id)) => Input::Message(
                inbox_message(app(context).log(), flightdeck_schema::actor(context)?, &id)
                    .await?
                    .posting
                    .body
                    .clone(),
            ),
            _ => {
                return Err(Problem::invalid(
                    "it is not clear what to type",
                    "give `text`, valid `base64`, or `messageId`.",
                )
                .into());
            }
        };
        TerminalPayload::typed(context, &input.terminal_id, typed, input.idempotency_key).await
    }

    /// Tells its program of a new size.
    async fn resize_terminal(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The size.")] input: ResizeTerminalInput,
    ) -> Result<TerminalPayload> {
        TerminalPayload::typed(
            context,
            &input.terminal_id,
            Input::Size(input.columns, input.rows),
            input.idempotency_key,
        )
        .await
    }

    /// Ends its program, and all that this started.
    async fn kill_terminal(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The terminal.")] input: KillTerminalInput,
    ) -> Result<TerminalPayload> {
        let caller = caller(context, input.idempotency_key)?;
        TerminalPayload::of(
            context,
            kill_terminal(
                app(context).log(),
                &caller,
                &input.terminal_id,
                input.remove == Some(true),
            )
            .await?,
        )
        .await
    }
}
