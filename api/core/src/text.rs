//! Keeps the texts that people give, and reads long ones back.

use flightdeck_adapters::texts::{TextPart, Texts};
use flightdeck_domain::conversation::check_message;
use flightdeck_domain::{Text, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;

#[boxed]
pub async fn whole_text(texts: &Texts, text: &Text) -> Result<String> {
    Ok(texts.whole(text).await?)
}

#[boxed]
pub async fn text_part(texts: &Texts, text: &Text, offset: u64, limit: usize) -> Result<TextPart> {
    Ok(texts.part(text, offset, limit).await?)
}

#[boxed]
pub async fn keep_message(texts: &Texts, what: &str, text: String) -> Result<Text> {
    check_message(what, &text)?;
    Ok(texts.keep(text).await?)
}

/// It is masked before it is cut, since the start of a credential would no longer be known for one.
pub(crate) fn title_from(log: &Log, prompt: &str) -> Text {
    flightdeck_domain::flight::title_from(&log.known.mask(prompt.to_owned()))
}

#[boxed]
pub async fn keep_optional_message(
    texts: &Texts,
    what: &str,
    text: Option<String>,
) -> Result<Option<Text>> {
    futures::future::OptionFuture::from(text.map(|text| keep_message(texts, what, text)))
        .await
        .transpose()
}

/// For what may be filled in later, such as a draft's objective.
pub(crate) async fn text_or_blank(texts: &Texts, what: &str, text: String) -> Result<Text> {
    if !text.trim().is_empty() {
        check_message(what, &text)?;
    }
    Ok(texts.keep(text).await?)
}
