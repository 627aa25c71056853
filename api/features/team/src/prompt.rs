//! Puts the text of a role's turn together.

use flightdeck_adapters::tools::clip;
use flightdeck_core::Core;
use flightdeck_core::text::whole_text;
use flightdeck_domain::CallId;
use flightdeck_domain::issue::Issue;
use flightdeck_domain::message::Message;
use flightdeck_domain::team::wording::{self, Report};
use flightdeck_domain::team::{Call, CallUpdate, Delivery, Role};
use flightdeck_kernel::Result;
use flightdeck_projections::{Shared, team};

use crate::files::repo_in;

/// In bytes, each. An agent that needs more can read the file, or ask git.
const LONGEST_QUOTE: usize = 12 * 1024;
const LONGEST_ATTACHMENT: usize = 32 * 1024;
const LONGEST_PATCH: usize = 32 * 1024;

pub(crate) async fn asked_in(core: &Core, call: &Call) -> Result<String> {
    whole_text(
        &core.texts,
        &core
            .log
            .row::<Message>(&call.request.message)
            .await?
            .posting
            .body,
    )
    .await
}

/// With the news that it tells of. A program that is no model gets a person's words with nothing around them.
pub(crate) async fn turn_text(
    core: &Core,
    role: &Shared<Role>,
    call: &Call,
    is_a_model: bool,
) -> Result<(String, Vec<(CallId, CallUpdate)>)> {
    if !call.turns.is_empty() {
        return answers_for(core, call).await;
    }
    let mut parts =
        Vec::from_iter((is_a_model || !wording::is_plain(call)).then(|| wording::heading(call)));
    parts.push(asked_in(core, call).await?);
    parts.extend(enclosures(core, &core.log.row::<Message>(&call.request.message).await?).await?);
    if let Some(task) = &call.request.task {
        parts.push(wording::task(&core.log.row::<Issue>(task).await?.issue));
    }
    if let Some(delivery) = &call.request.delivery {
        let details = &core.log.row::<Delivery>(delivery).await?.details;
        let repo = repo_in(core, &details.repository).await?;
        let (patch, is_cut) = repo.outline(&details.result, LONGEST_PATCH).await?;
        parts.push(wording::delivery(
            details,
            &(patch
                + if is_cut {
                    "\n[The patch goes on.]\n"
                } else {
                    ""
                }),
        ));
    }
    if is_a_model {
        let roles = team::roles(&mut *core.log.read().await?, &role.project).await?;
        parts.extend(wording::roster(
            roles
                .iter()
                .filter(|other| other.id != role.id)
                .map(|other| &other.view),
        ));
    }
    Ok((parts.join("\n\n"), Vec::new()))
}

/// What a message quotes, and its attachments.
async fn enclosures(core: &Core, message: &Shared<Message>) -> Result<Vec<String>> {
    let posting = &message.posting;
    let mut parts = Vec::new();
    if let Some(quoted) = &posting.reply_to {
        let quoted = &core.log.row::<Message>(quoted).await?.posting;
        let text = clip(&whole_text(&core.texts, &quoted.body).await?, LONGEST_QUOTE);
        parts.push(format!(
            "## It quotes {} by {}\n\n> {}",
            quoted.short_id,
            quoted.sender.name,
            text.replace('\n', "\n> ")
        ));
    }
    let Some(chat) = &posting.chat else {
        return Ok(parts);
    };
    for file in &chat.attachments {
        let repo = repo_in(core, &chat.project).await?;
        let content = match file.bytes <= LONGEST_ATTACHMENT as u64 {
            true => String::from_utf8(repo.read_stored(file, 0, LONGEST_ATTACHMENT).await?)
                .ok()
                .filter(|text| !text.contains('\0')),
            false => None,
        };
        let content = content.map_or_else(
            || {
                format!(
                    "`\"$FLIGHTDECK_PROGRAM\" team download {} NAME --to FILE` fetches its {} bytes.",
                    posting.short_id, file.bytes
                )
            },
            |text| format!("````\n{text}\n````"),
        );
        parts.push(format!("## Attachment {}\n\n{content}", file.name));
    }
    Ok(parts)
}

async fn answers_for(core: &Core, call: &Call) -> Result<(String, Vec<(CallId, CallUpdate)>)> {
    let mut children = core.log.views::<Call>(&call.children).await?;
    children.sort_by_key(|child| child.created.position);
    let mut found = Vec::new();
    for child in &children {
        let Some(news) = child.news() else { continue };
        let mut answer = String::new();
        let mut delivery = None;
        if let Some(message) = child.answer() {
            let posting = &core.log.row::<Message>(message).await?.posting;
            answer = whole_text(&core.texts, &posting.body).await?;
            if let Some(id) = posting
                .chat
                .as_ref()
                .and_then(|chat| chat.delivery.as_ref())
            {
                delivery = Some(core.log.row::<Delivery>(id).await?);
            }
        }
        found.push((
            child,
            news,
            core.log.row::<Role>(&child.request.role).await?,
            answer,
            delivery,
        ));
    }
    let reports = Vec::from_iter(
        found
            .iter()
            .map(|(call, news, role, answer, delivery)| Report {
                call,
                news: *news,
                role: &role.name,
                answer,
                delivery: delivery.as_ref().map(|row| &row.details),
            }),
    );
    let open = Vec::from_iter(
        children
            .iter()
            .filter(|it| it.is_open() && it.is_outstanding())
            .map(|it| &it.view),
    );
    let text = wording::continuation(call, &asked_in(core, call).await?, &reports, &open);
    Ok((
        text,
        found
            .iter()
            .map(|(child, news, ..)| (child.id(), *news))
            .collect(),
    ))
}
