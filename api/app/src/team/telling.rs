//! Puts the text of a role's turn together.

use flightdeck_adapters::tools::clip;
use flightdeck_domain::CallId;
use flightdeck_domain::issue::Issue;
use flightdeck_domain::message::Message;
use flightdeck_domain::team::wording::{self, Report};
use flightdeck_domain::team::{Call, Delivery, News, Role};
use flightdeck_projections::{Shared, team};

use crate::{App, Result};

/// In bytes, each. An agent that needs more can read the file, or ask git.
const LONGEST_QUOTE: usize = 12 * 1024;
const LONGEST_ATTACHMENT: usize = 32 * 1024;
const LONGEST_PATCH: usize = 32 * 1024;

impl App {
    pub(super) async fn asked_in(&self, call: &Call) -> Result<String> {
        self.whole_text(&self.log.row::<Message>(&call.request.message).await?.posting.body).await
    }

    /// With the news that it tells of. A program that is no model gets a person's words with nothing around them.
    pub(super) async fn turn_text(
        &self,
        role: &Shared<Role>,
        call: &Call,
        is_a_model: bool,
    ) -> Result<(String, Vec<(CallId, News)>)> {
        if !call.turns.is_empty() {
            return self.answers_for(call).await;
        }
        let mut parts = Vec::from_iter((is_a_model || !wording::is_plain(call)).then(|| wording::heading(call)));
        parts.push(self.asked_in(call).await?);
        parts.extend(self.enclosures(&self.log.row::<Message>(&call.request.message).await?).await?);
        if let Some(task) = &call.request.task {
            parts.push(wording::task(&self.log.row::<Issue>(task).await?.issue));
        }
        if let Some(delivery) = &call.request.delivery {
            let parcel = &self.log.row::<Delivery>(delivery).await?.parcel;
            let repo = self.repo_in(&parcel.repository).await?;
            let (patch, is_cut) = repo.outline(&parcel.result, LONGEST_PATCH).await?;
            parts.push(wording::delivery(parcel, &(patch + if is_cut { "\n[The patch goes on.]\n" } else { "" })));
        }
        if is_a_model {
            let roles = team::roles(&mut *self.log.read().await?, &role.project).await?;
            parts.extend(wording::roster(roles.iter().filter(|other| other.id != role.id).map(|other| &other.view)));
        }
        Ok((parts.join("\n\n"), Vec::new()))
    }

    /// What a message quotes, and its attachments.
    async fn enclosures(&self, message: &Shared<Message>) -> Result<Vec<String>> {
        let (posting, mut parts) = (&message.posting, Vec::new());
        if let Some(quoted) = &posting.reply_to {
            let quoted = &self.log.row::<Message>(quoted).await?.posting;
            let text = clip(&self.whole_text(&quoted.body).await?, LONGEST_QUOTE);
            parts.push(format!(
                "## It quotes {} by {}\n\n> {}",
                quoted.short_id,
                quoted.sender.name,
                text.replace('\n', "\n> ")
            ));
        }
        let Some(chat) = &posting.chat else { return Ok(parts) };
        for file in &chat.attachments {
            let repo = self.repo_in(&chat.project).await?;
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

    async fn answers_for(&self, call: &Call) -> Result<(String, Vec<(CallId, News)>)> {
        let mut children = self.log.views::<Call>(&call.children).await?;
        children.sort_by_key(|child| child.created.position);
        let mut found = Vec::new();
        for child in &children {
            let Some(news) = child.news() else { continue };
            let (mut answer, mut delivery) = (String::new(), None);
            if let Some(message) = child.answer() {
                let posting = &self.log.row::<Message>(message).await?.posting;
                answer = self.whole_text(&posting.body).await?;
                if let Some(id) = posting.chat.as_ref().and_then(|chat| chat.delivery.as_ref()) {
                    delivery = Some(self.log.row::<Delivery>(id).await?);
                }
            }
            found.push((child, news, self.log.row::<Role>(&child.request.role).await?, answer, delivery));
        }
        let reports = Vec::from_iter(found.iter().map(|(call, news, role, answer, delivery)| Report {
            call,
            news: *news,
            role: &role.name,
            answer,
            delivery: delivery.as_ref().map(|row| &row.parcel),
        }));
        let open = Vec::from_iter(children.iter().filter(|it| it.is_open() && it.is_outstanding()).map(|it| &it.view));
        let text = wording::continuation(call, &self.asked_in(call).await?, &reports, &open);
        Ok((text, found.iter().map(|(child, news, ..)| (child.id(), *news)).collect()))
    }
}
