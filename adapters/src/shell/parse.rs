//! Cuts a shell line into its simple commands. Only the forms that are named here are understood.

use tree_sitter::{Node, Parser};

const LONGEST_LINE: usize = 16 * 1024;
const DEEPEST: usize = 100;
const HARMLESS_REDIRECTIONS: [&str; 8] = [
    "2>&1",
    "1>&2",
    ">&2",
    ">/dev/null",
    "1>/dev/null",
    "2>/dev/null",
    "&>/dev/null",
    "</dev/null",
];
const CONNECTIVES: [&str; 10] = ["&&", "||", "|", "|&", ";", "!", "(", ")", "$(", "\n"];

pub(super) struct Simple {
    /// Up to the first that the shell would work out.
    pub words: Vec<Word>,
    pub is_whole: bool,
}

pub(super) struct Word {
    pub text: String,
    /// It has a `*` or a `?` outside quotes.
    pub is_pattern: bool,
}

pub(super) fn parse(line: &str) -> Option<Vec<Simple>> {
    // The grammar takes for white space what the shell does not.
    let is_odd =
        |letter: char| (letter.is_control() || letter.is_whitespace()) && !" \t\n".contains(letter);
    if line.len() > LONGEST_LINE || line.contains(is_odd) {
        return None;
    }
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let tree = parser
        .parse(line, None)
        .filter(|tree| !tree.root_node().has_error())?;
    let mut reader = Reader {
        line,
        found: Vec::new(),
    };
    reader.statement(tree.root_node(), 0)?;
    Some(reader.found)
}

struct Reader<'a> {
    line: &'a str,
    found: Vec<Simple>,
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

impl Reader<'_> {
    fn text(&self, node: Node<'_>) -> &str {
        &self.line[node.byte_range()]
    }

    /// A node's children, if only `blanks` lie between them.
    fn apart<'t>(&self, node: Node<'t>, blanks: &[char]) -> Option<Vec<Node<'t>>> {
        let all = children(node);
        let gap = |pair: &[Node<'_>]| self.line.get(pair[0].end_byte()..pair[1].start_byte());
        let is_blank = |gap: &str| gap.replace(" \\\n", " ").trim_matches(blanks).is_empty();
        all.windows(2)
            .all(|pair| gap(pair).is_some_and(is_blank))
            .then_some(all)
    }

    fn statement(&mut self, node: Node<'_>, depth: usize) -> Option<()> {
        match node.kind() {
            _ if depth > DEEPEST => None,
            "program"
            | "list"
            | "pipeline"
            | "subshell"
            | "negated_command"
            | "redirected_statement"
            | "command_substitution" => self
                .apart(node, &[' ', '\t', '\n'])?
                .into_iter()
                .try_for_each(|it| self.statement(it, depth + 1)),
            "command" => self.command(node, depth),
            "file_redirect" => HARMLESS_REDIRECTIONS
                .contains(&&*self.text(node).replace(' ', ""))
                .then_some(()),
            "heredoc_redirect" => self.here_document(node),
            "comment" => (node.start_byte() == 0
                || self.line[..node.start_byte()].ends_with([' ', '\t', '\n']))
            .then_some(()),
            kind => (!node.is_named() && CONNECTIVES.contains(&kind)).then_some(()),
        }
    }

    /// Only a quoted one, with nothing else on its first line. It must end where the shell would end it.
    fn here_document(&self, node: Node<'_>) -> Option<()> {
        let (opening, body) = self.text(node).strip_prefix("<<")?.split_once('\n')?;
        let end = ['\'', '"']
            .into_iter()
            .find_map(|quote| opening.trim().strip_prefix(quote)?.strip_suffix(quote))?;
        let is_plain = !end.is_empty()
            && end
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let lines = Vec::from_iter(body.split('\n'));
        let ends_last = lines.iter().position(|line| line.starts_with(end))
            == Some(lines.len() - 1)
            && lines.ends_with(&[end]);
        (is_plain
            && ends_last
            && self.line[node.end_byte()..]
                .chars()
                .next()
                .is_none_or(|next| next == '\n'))
        .then_some(())
    }

    fn command(&mut self, node: Node<'_>, depth: usize) -> Option<()> {
        let mut simple = Simple {
            words: Vec::new(),
            is_whole: true,
        };
        let all = self.apart(node, &[' ', '\t'])?;
        all.windows(2)
            .all(|pair| pair[0].end_byte() < pair[1].start_byte())
            .then_some(())?;
        for child in all {
            if child.kind() == "file_redirect" {
                self.statement(child, depth + 1)?;
                continue;
            }
            let mut is_pattern = false;
            simple.is_whole &= self.is_literal(child, &mut is_pattern, depth + 1)?;
            if simple.is_whole {
                let [text] = shlex::split(self.text(child))?.try_into().ok()?;
                simple.words.push(Word { text, is_pattern });
            }
        }
        self.found.push(simple);
        Some(())
    }

    /// Whether a word stands for itself. The commands inside one that does not are taken too.
    fn is_literal(&mut self, node: Node<'_>, is_pattern: &mut bool, depth: usize) -> Option<bool> {
        let text = self.text(node);
        match node.kind() {
            _ if depth > DEEPEST => None,
            "word" | "number" | "variable_name" | "=" if !text.contains(['$', '`', '(', '\n']) => {
                *is_pattern |= text.contains(['*', '?']);
                Some(
                    !text.contains(['{', '['])
                        && !text.starts_with('~')
                        && !text.contains("=~")
                        && (text == "=" || !text.starts_with('=')),
                )
            }
            "raw_string" | "\"" => Some(true),
            "string_content" => {
                let unescaped = text
                    .replace("\\\\", "")
                    .replace("\\$", "")
                    .replace("\\`", "");
                (!unescaped.contains('`') && !unescaped.trim_end_matches('$').contains('$'))
                    .then_some(true)
            }
            // At the end of a string it is the sign itself, as in a regular expression.
            "$" => (node.parent()?.kind() == "string"
                && node.end_byte() + 1 == node.parent()?.end_byte())
            .then_some(true),
            "simple_expansion" => Some(false),
            "command_substitution" if text.starts_with("$(") => {
                self.statement(node, depth + 1).map(|()| false)
            }
            "command_name" | "concatenation" | "string" | "variable_assignment" => {
                let blanks: &[char] = if node.kind() == "string" {
                    &[' ', '\t', '\n']
                } else {
                    &[]
                };
                let mut each = self.apart(node, blanks)?.into_iter();
                each.try_fold(true, |so_far, child| {
                    Some(self.is_literal(child, is_pattern, depth + 1)? && so_far)
                })
            }
            _ => None,
        }
    }
}
