//! The programs that only read, and the flags that would make each write, start a program or follow a link.

/// They open no file.
const PRINTING: [&str; 11] = [
    "basename", "dirname", "echo", "false", "pwd", "seq", "tr", "true", "uname", "which", "whoami",
];

/// Programs, the letters of their barred short flags, and their barred long ones.
const READERS: [(&[&str], &str, &[&str]); 9] = [
    (
        &[
            "cat", "cmp", "comm", "cut", "head", "nl", "readlink", "realpath", "rev", "stat", "tac",
        ],
        "",
        &[],
    ),
    (&["tail"], "fF", &["--follow"]),
    (
        &["du", "ls", "wc"],
        "DHL",
        &["--dereference", "--files0-from"],
    ),
    (
        &["file"],
        "CLfmzZ",
        &[
            "--compile",
            "--dereference",
            "--files-from",
            "--magic-file",
            "--uncompress",
        ],
    ),
    (
        &["sort"],
        "oT",
        &[
            "--compress-program",
            "--files0-from",
            "--output",
            "--temporary-directory",
        ],
    ),
    (&["tree"], "loR", &["--fromfile"]),
    (
        &["egrep", "fgrep", "grep"],
        "RSf",
        &["--dereference-recursive", "--file"],
    ),
    (
        &["rg"],
        "Lfz",
        &[
            "--file",
            "--follow",
            "--hostname-bin",
            "--pre",
            "--search-zip",
        ],
    ),
    (
        &["git"],
        "O",
        &[
            "--ext-diff",
            "--help",
            "--no-index",
            "--open-files-in-pager",
            "--output",
            "--show-signature",
        ],
    ),
];
const GIT_VERBS: [&str; 12] = [
    "blame",
    "describe",
    "diff",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "show",
    "status",
];
const FIND_ACTS: [&str; 9] = [
    "-H",
    "-L",
    "-delete",
    "-exec",
    "-files0-from",
    "-fls",
    "-follow",
    "-fprint",
    "-ok",
];

/// Whatever in a command may name a file. `None` unless reading those is all that it does.
pub(super) fn paths_read_by<'a>(words: &[&'a str]) -> Option<Vec<&'a str>> {
    let is_flag = |word: &&str| word.starts_with('-');
    let (program, args) = match words {
        [program, ..] if PRINTING.contains(program) => return Some(Vec::new()),
        ["command", "-v", ..] | ["date"] | ["git" | "node" | "python" | "python3", "--version"] => {
            return Some(Vec::new());
        }
        ["test", "-d" | "-e" | "-f", path] => return Some(vec![path]),
        ["git", "-C", ".", rest @ ..] => return paths_read_by(&[&["git"], rest].concat()),
        ["find", args @ ..] => {
            return (!args
                .iter()
                .any(|arg| FIND_ACTS.iter().any(|act| arg.starts_with(act))))
            .then(|| args.to_vec());
        }
        ["sed", "-n", script, files @ ..] if !files.iter().any(is_flag) => {
            let is_address =
                |it: &str| match it.strip_prefix('/').and_then(|it| it.strip_suffix('/')) {
                    Some(pattern) => !pattern.contains(['/', '\\', '[', '\n']),
                    None => it
                        .chars()
                        .all(|letter| letter.is_ascii_digit() || letter == '$'),
                };
            let prints = |step: &str| {
                step.trim()
                    .strip_suffix('p')
                    .is_some_and(|lines| lines.split(',').all(is_address))
            };
            return script.split(';').all(prints).then(|| files.to_vec());
        }
        // Its second file would be written.
        ["uniq", flags @ ..] => {
            return flags
                .iter()
                .all(|flag| ["-c", "-d", "-i", "-u"].contains(flag))
                .then(Vec::new);
        }
        ["git", "branch" | "remote" | "tag"]
        | ["git", "stash", "list"]
        | ["git", "config", "user.email" | "user.name"]
        | [
            "git",
            "branch",
            "--show-current" | "--list" | "-a" | "-v" | "-vv",
        ] => {
            return Some(Vec::new());
        }
        ["git", "--no-pager", verb, args @ ..] | ["git", verb, args @ ..] => {
            GIT_VERBS.contains(verb).then_some(("git", args))?
        }
        [program, args @ ..] => (*program, args),
        [] => return None,
    };
    let (_, short, long) = READERS
        .iter()
        .find(|(programs, ..)| programs.contains(&program))?;
    let is_barred = |arg: &&str| match arg.split('=').next().unwrap_or_default() {
        "--" => false,
        // A long flag may be cut short.
        name if name.starts_with("--") => long
            .iter()
            .any(|flag| flag.starts_with(name) || name.starts_with(&format!("{flag}-"))),
        // A short one may have a path joined to it.
        _ => is_flag(arg) && arg.contains(|letter| letter == '/' || short.contains(letter)),
    };
    if args.iter().any(is_barred) {
        return None;
    }
    let gives_pattern = |arg: &&str| match arg.strip_prefix("--") {
        Some(name) => name.starts_with("reg") || name == "files" || name.is_empty(),
        None => is_flag(arg) && arg.contains('e'),
    };
    let searches =
        (program.ends_with("grep") || program == "rg") && !args.iter().any(gives_pattern);
    let pattern = args
        .iter()
        .position(|arg| !is_flag(arg))
        .filter(|_| searches);
    let named = args
        .iter()
        .enumerate()
        .filter(|(at, _)| Some(*at) != pattern)
        .map(|(_, arg)| *arg);
    Some(
        named
            .flat_map(|arg| [Some(arg), arg.split_once('=').map(|(_, value)| value)])
            .flatten()
            .collect(),
    )
}
