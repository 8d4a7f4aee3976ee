//! The manual and the help, held against the binary.
//!
//! Each command in a code block, and each one elsewhere that names a PD, runs against
//! `locktide mock`. A mere mention, or a command that needs certificates, goes through the parser.

use std::collections::BTreeSet;

use crate::harness::{Finished, Invocation, assert_contains, locktide, project_file, project_path};

/// The pages that together list every command and flag.
const REFERENCE: [&str; 6] = ["commands", "settings", "keys", "locks", "holds", "mock"];

/// Flags whose value belongs to the reader's site, with a value that serves here.
const SITE_FLAGS: [(&str, &str); 3] = [
    ("--listen", "127.0.0.1:0"),
    ("--status-addr", "127.0.0.1:0"),
    ("--config", "docs/deploy/locktide.toml"),
];

/// What the manual writes in place of a value, with such a value.
const PLACEHOLDERS: [(&[&str], &str); 4] = [
    (&["TS", "TSO", "TIME"], "464612576198656000"),
    (&["D", "DURATION"], "1h"),
    (&["N"], "1"),
    (&["SHELL"], "bash"),
];

/// The arguments of a `locktide` command that some text shows.
struct Example {
    words: Vec<String>,
    is_complete: bool,
}

impl Example {
    /// Reads a line of shell, up to any pipe, redirection or comment.
    fn parse(line: &str, is_in_block: bool) -> Option<Self> {
        let line = line.trim().trim_start_matches("$ ");
        let line = line.replace("cargo run --release -- ", "locktide ");
        let is_prefix = |word: &&str| *word == "sudo" || word.starts_with("LOCKTIDE_");
        let (mut words, mut is_quoted) = (Vec::<String>::new(), false);
        for word in line.split_whitespace().skip_while(is_prefix) {
            let bare = word.replace(['\'', '"'], "");
            match words.last_mut() {
                Some(last) if is_quoted => *last += &format!(" {bare}"),
                _ if word.starts_with(['|', '>', '&', '#']) => break,
                _ => words.push(bare),
            }
            is_quoted ^= word.matches(['\'', '"']).count() % 2 == 1;
        }
        if words.len() < 2 || words.remove(0) != "locktide" {
            return None;
        }
        let has = |flag: &str| words.iter().any(|word| word == flag);
        Some(Self { is_complete: (is_in_block || has("--pd")) && !has("--ca"), words })
    }

    /// Builds the command so that it can reach nothing but the mock at `pd`.
    fn invocation(&self, pd: &str) -> Invocation {
        let mut invocation = locktide("")
            .in_folder(project_path(""))
            .env("LOCKTIDE_PD", pd)
            .env("LOCKTIDE_STATUS_ADDR", "127.0.0.1:0")
            .env("LOCKTIDE_READER_WAIT", "0s");
        let mut previous = "";
        for word in self.words.iter().take_while(|word| *word != "--") {
            assert!(!word.starts_with('-') || !word.contains('='), "write {word} as two words");
            let ours = SITE_FLAGS.into_iter().chain([("--pd", pd), ("-u", pd)]);
            let ours = ours.filter(|(flag, _)| *flag == previous).map(|(_, value)| value).next();
            let sample = PLACEHOLDERS.iter().find(|(names, _)| names.contains(&word.as_str()));
            invocation = invocation.arg(ours.or(sample.map(|(_, value)| *value)).unwrap_or(word));
            previous = word;
        }
        invocation
    }

    async fn check(&self, source: &str, pd: &str) {
        let has = |wanted: &str| self.words.iter().any(|word| word == wanted);
        let invocation = self.invocation(pd);
        let run = match self.words[0].as_str() {
            // The parser checks each argument as it comes to it, and stops at this one.
            _ if !self.is_complete || has("--help") => invocation.arg("--help").run().await,
            "mock" if has("--listen") => stop_once_it_serves(invocation).await,
            "mock" => stop_once_it_serves(invocation.arg("--listen=127.0.0.1:0")).await,
            "run" => {
                let mut daemon = invocation.spawn();
                daemon.logged("connected to cluster").await;
                daemon.terminate().await
            }
            _ if has("--") => invocation.arg("--").arg("true").run().await,
            _ => invocation.run().await,
        };
        // Status 3 is a verdict on the cluster, and no fault of the command.
        let command = self.words.join(" ");
        assert!(matches!(run.status, Some(0 | 3)), "{source}: locktide {command}: {run:#?}");
    }
}

async fn stop_once_it_serves(mock: Invocation) -> Finished {
    let mut mock = mock.spawn();
    mock.printed("127.0.0.1:").await;
    mock.terminate().await
}

/// Runs `examples` in order on one mock, as a reader who follows them would.
async fn check_all(source: &str, examples: &[Example]) {
    let mut mock = locktide("mock --listen 127.0.0.1:0").spawn();
    let line = mock.printed("Mock PD at").await;
    let pd = line.split(' ').find(|word| word.starts_with("127.0.0.1:")).unwrap();
    for example in examples {
        example.check(source, pd).await;
    }
    mock.terminate().await.exits(0);
}

fn examples_in(markdown: &str) -> Vec<Example> {
    let mut examples = Vec::new();
    for (index, part) in markdown.replace("\\\n", " ").split("```").enumerate() {
        if index % 2 == 1 {
            let is_shell = part.starts_with("sh") || part.starts_with("console");
            examples.extend(part.lines().filter_map(|line| Example::parse(line, is_shell)));
        } else {
            let spans = part.split('`').skip(1).step_by(2);
            examples.extend(spans.filter_map(|span| Example::parse(span, false)));
        }
    }
    examples
}

/// Returns each command, such as `hold add`, with its help.
async fn helps() -> Vec<(String, String)> {
    let (mut helps, mut pending) = (Vec::new(), vec![String::new()]);
    while let Some(command) = pending.pop() {
        let help = locktide(&format!("{command} --help")).run().await.exits(0).stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        pending
            .extend(names.filter(|&name| name != "help").map(|name| format!("{command} {name}")));
        helps.push((command.trim().to_owned(), help));
    }
    helps
}

fn pages() -> impl Iterator<Item = String> {
    let pages = std::fs::read_dir(project_path("docs")).unwrap();
    let pages = pages.map(|page| format!("docs/{}", page.unwrap().file_name().display()));
    pages.filter(|page| page.ends_with(".md")).chain(["README.md".to_owned()])
}

#[test]
fn every_link_within_the_manual_leads_somewhere() {
    let anchor_of = |heading: &str| {
        let kept = heading.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        kept.trim().replace(' ', "-").to_lowercase()
    };
    for page in pages() {
        let text = project_file(&page);
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let here = project_path(&page);
            let target = if file.is_empty() { here } else { here.with_file_name(file) };
            assert!(target.exists(), "{page} links to {link}");
            if !anchor.is_empty() {
                let target = std::fs::read_to_string(target).unwrap();
                let mut headings = target.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|line| anchor_of(line) == anchor), "{page} links to {link}");
            }
        }
    }
}

#[tokio::test]
async fn every_command_that_the_manual_shows_works() {
    let mut complete = 0;
    for page in pages() {
        let examples = examples_in(&project_file(&page));
        complete += examples.iter().filter(|example| example.is_complete).count();
        check_all(&page, &examples).await;
    }
    assert!(complete > 20, "only {complete} commands were found");
}

#[tokio::test]
async fn every_example_in_the_help_and_the_unit_parses() {
    let unit =
        project_file("docs/deploy/locktide.service").replace("ExecStart=/usr/local/bin/", "  ");
    for (source, text) in helps().await.into_iter().chain([("the unit".to_owned(), unit)]) {
        let indented = text.lines().filter(|line| line.starts_with("  locktide "));
        let mut examples: Vec<_> =
            indented.filter_map(|line| Example::parse(line, false)).collect();
        assert!(!examples.is_empty(), "{source} has no example");
        // Unlike a page's, they are no sequence: one may remove a hold that none has added.
        examples.iter_mut().for_each(|example| example.is_complete = false);
        check_all(&source, &examples).await;
    }
}

#[tokio::test]
async fn the_reference_lists_every_command_and_flag_and_no_other() {
    let flags_in = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        let is_flag = |word: &&str| {
            word.strip_prefix("--").is_some_and(|w| w.starts_with(char::is_alphabetic))
        };
        words.filter(is_flag).map(str::to_owned).collect()
    };
    let page = REFERENCE.map(|name| project_file(&format!("docs/{name}.md"))).concat();
    let mut offered = BTreeSet::new();
    for (command, help) in helps().await {
        assert_contains(&page, &[&format!("locktide {command}")]);
        let options = help.lines().map(str::trim_start);
        let options = options.filter(|line| line.starts_with('-') || line.starts_with("[alias"));
        offered.extend(options.flat_map(flags_in));
    }
    let listed = flags_in(&page);
    let differences: Vec<_> = offered.symmetric_difference(&listed).collect();
    assert!(differences.is_empty(), "only in the help or only in the page: {differences:?}");
}
