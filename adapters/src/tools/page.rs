//! The words of a web page. A model needs no more than that, so this drops markup and does not parse it.

const UNREAD: [(&str, &str); 4] = [("<script", "</script"), ("<style", "</style"), ("<svg", "</svg"), ("<!--", "-->")];
const BREAKS: [&str; 12] = ["br", "div", "h1", "h2", "h3", "h4", "li", "p", "pre", "td", "title", "tr"];
/// `&amp;` comes last, so that nothing is decoded twice.
const ENTITIES: [(&str, &str); 7] =
    [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&#x27;", "'"), ("&nbsp;", " "), ("&amp;", "&")];

pub(super) fn text(html: &str) -> String {
    let (lower, mut text, mut at) = (html.to_ascii_lowercase(), String::new(), 0);
    let find = |what: &str, from: usize| lower[from..].find(what).map(|found| from + found);
    while let Some(open) = find("<", at) {
        text.push_str(&html[at..open]);
        let tag = &lower[open..];
        let name = tag[1..].trim_start_matches('/').split(|c: char| !c.is_ascii_alphanumeric()).next();
        if name.is_some_and(|name| BREAKS.contains(&name)) {
            text.push('\n');
        }
        let end =
            UNREAD.iter().find(|(start, _)| tag.starts_with(start)).map_or(Some(open), |(_, end)| find(end, open));
        at = end.and_then(|end| find(">", end)).map_or(html.len(), |close| close + 1);
    }
    text.push_str(&html[at..]);
    let text = ENTITIES.iter().fold(text, |text, (entity, character)| text.replace(entity, character));
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_and_scripts_are_dropped() {
        let html = "<H1>Größe</H1><script>if (a > b) {}</script><!-- x > y --><p>a &lt; <b>b</b></p><a";
        assert_eq!(super::text(html), "Größe\na < b");
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_page_never_grows(html in mangled(&["<P>a &amp; b<script>x<y</SCRIPT><!-- c --><a href='>'>d</a><br>"])) {
            prop_assert!(text(&html).len() <= html.len());
        }
    }
}
