use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::styling::AnsiColor;
use clap::{Args, value_parser};
use serde_json::{Value, json};

use super::upload::upload_profile;
use crate::cli::address::ProfileLink;
use crate::cli::client::{Client, query_string};
use crate::cli::local::file_name;
use crate::cli::location::{OpenedView, ProfileLocation, ViewArguments, unreadable_reply};
use crate::cli::outcome::{Outcome, fail, print_notice, warn};
use crate::cli::terminal::printable;
use crate::cli::terminal::{print, print_json};
use crate::history::gate::Regressions;
use crate::history::uploads;
use crate::limits::parse_duration;
use crate::profile::{Amount, GPU_IDLE, GPU_TIME};
use crate::view::reports::utilization::{self, Change, IDLE_TIME, STEP_TIME};
use crate::view::reports::{Printable, operators, top};
use crate::view::text::Layout;
use crate::view::text::{Part, TextOptions, percent_change};

const EXAMPLES: &str = "Examples:
  emberview diff old.pb.gz new.pb.gz --preset hide_go_runtime
  emberview diff old.json.gz new.json.gz --fail-step-above 5 --fail-idle-above 20
  emberview diff --base-tag branch=main --last 20 new.folded --markdown --share 30d";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The earlier profile: a file, or the link that `upload` printed. With --base-tag, give NEW alone
    #[arg(value_name = "BASE")]
    before: String,
    /// The later one. With two links, the output links to the comparison
    #[arg(value_name = "NEW", required_unless_present = "base_tag", conflicts_with = "base_tag")]
    after: Option<String>,
    /// Exit with 1 if the total grew by more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// For GPU traces: exit with 1 if the median step grew by more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_negative_numbers = true)]
    fail_step_above: Option<f64>,
    /// For GPU traces: exit with 1 if the devices' idle time grew by more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_negative_numbers = true)]
    fail_idle_above: Option<f64>,
    /// Print the reply of the API's /top, with change_percent, and for GPU traces with step_time, idle_time and device_span
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// With two links: print a short link, which needs no sign-in and works for this long, such as 30d
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    share: Option<Duration>,
    /// Most rows; 0 gives all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    history: HistoryBase,
    #[command(flatten)]
    arguments: ViewArguments,
}

#[derive(Args)]
#[command(next_help_heading = "A base of many profiles")]
struct HistoryBase {
    /// Judge NEW against a server's latest profiles with this tag, and exit with 1 if a function grew beyond its noise
    #[arg(long, value_name = "KEY=VALUE")]
    base_tag: Vec<String>,
    /// How many of those profiles to use
    #[arg(long, value_name = "N", default_value_t = 20, requires = "base_tag", value_parser = value_parser!(u16).range(1..=1000))]
    last: u16,
    /// Growth below this share of the total never fails
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = parse_percent, requires = "base_tag")]
    ignore_below: f64,
    /// Where NEW is uploaded, if it is a file
    #[arg(long, env = "EMBERVIEW_SERVER", value_name = "URL", default_value = "http://127.0.0.1:7878")]
    server: String,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|percent: &f64| percent.is_finite())
        .ok_or("expected a percentage such as 5 or 2.5")
}

fn change_as_json(Change { before, after, .. }: Change) -> Value {
    json!({"before": Amount(before), "after": Amount(after), "change_percent": percent_change(before, after)})
}

/// A figure, and by how many percent it may grow.
struct Gate {
    change: Change,
    limit: f64,
}

impl Gate {
    fn regression(&self) -> Option<String> {
        let Self { change: Change { name, before, after }, limit } = *self;
        let is_exceeded = (after - before) * 100.0 > limit * before.abs();
        let change = percent_change(before, after)
            .map_or("grew from zero".into(), |percent| format!("changed by {percent:+.1}%"));
        is_exceeded.then(|| format!("the {name} {change}, which is above {limit}%"))
    }
}

/// A paragraph of Markdown, or `None` if there are no gates.
fn verdict(gates: &[Gate], regressions: &[String]) -> Option<String> {
    let passed = |gate: &Gate| format!("the {} grew by no more than {}%", gate.change.name, gate.limit);
    match (gates, regressions) {
        ([], _) => None,
        (_, []) => Some(format!("**Passed:** {}.", gates.iter().map(passed).collect::<Vec<_>>().join("; "))),
        _ => Some(format!("**Regression:** {}.", regressions.join("; "))),
    }
}

impl Diff {
    pub fn run(mut self) -> Outcome {
        if self.fail_above.is_some() && self.arguments.view.get("normalize") == Some("true") {
            return Err(fail("--normalize makes the totals equal, so --fail-above could never fail; leave one out"));
        }
        let Some(after) = self.after.take() else { return self.judge_against_history() };
        let has_default_sort = self.arguments.view.get("sort").is_none();
        let opened = self.open_comparison(&after)?;
        let table = opened.ask(&top::REPORT, &[("limit", self.limit.to_string())])?;
        opened.warn(table.summary.warnings());
        let device_changes = self.device_changes(&opened, table.summary.warnings())?;
        let total = Change {
            name: "total",
            before: table.summary.base_matched.unwrap_or_default().0,
            after: table.summary.matched.0,
        };
        let gates = self.gates(total, &device_changes)?;
        let regressions: Vec<String> = gates.iter().filter_map(Gate::regression).collect();
        let is_of_device_time = table.summary.metric.name == GPU_TIME;
        let by_operator = is_of_device_time
            .then(|| opened.ask(&operators::REPORT, &[("limit", self.limit.to_string())]))
            .transpose()?;
        let by_operator = by_operator.filter(|operators| operators.compares_better_than_kernels);
        let link = self.link_to(&opened, has_default_sort, by_operator.is_some())?;
        if self.json {
            let mut reply = opened.with_import_warnings(json!(table));
            reply["change_percent"] = json!(percent_change(total.before, total.after));
            device_changes.iter().for_each(|&change| reply[change.name.replace(' ', "_")] = change_as_json(change));
            by_operator.iter().for_each(|operators| reply["operators"] = json!(operators.rows));
            reply["url"] = json!(link);
            return conclude(regressions, print_json(&reply));
        }
        let options = TextOptions { params: &opened.params()?, limit: self.limit, call: None };
        let mut parts =
            by_operator.as_ref().map_or_else(|| table.text(&options), |operators| operators.text(&options))?;
        parts.extend(Part::list("The devices", device_changes.iter().map(Change::describe)));
        let verdict = verdict(&gates, &regressions).filter(|_| self.markdown);
        let link = link.map(|link| if self.markdown { format!("[Open the comparison](<{link}>)") } else { link });
        let print = || {
            verdict.iter().try_for_each(|verdict| writeln!(io::stdout(), "{verdict}\n"))?;
            print(Layout { is_markdown: self.markdown, page: None }, &parts)?;
            link.iter().try_for_each(|link| writeln!(io::stdout(), "\n{link}"))
        };
        conclude(regressions, print())
    }

    /// The only profile on the command line is the new one.
    fn judge_against_history(self) -> Outcome {
        let (HistoryBase { base_tag, last, ignore_below, server }, view) = (&self.history, &self.arguments.view.pairs);
        let applies = |name: &str| ["metric", "preset", "filter", "label", "names", "steps", "detail"].contains(&name);
        if let Some((name, _)) = view.iter().find(|(name, _)| !applies(name)) {
            let flag = name.replace('_', "-");
            return Err(fail(format_args!(
                "--base-tag takes --metric, --preset, --filter, --label, --names and --steps, but not --{flag}"
            )));
        }
        let link = match ProfileLink::parse(&self.before) {
            Some(_) => self.before.clone(),
            None => {
                let (path, symbols) = (Path::new(&self.before), self.arguments.symbols.search(None)?);
                upload_profile(path, &[("name".into(), file_name(path))], &symbols, &Client::new(server))?.0.url
            }
        };
        let ProfileLink { server, id, .. } =
            ProfileLink::parse(&link).ok_or_else(|| fail("the server gave no link"))?;
        let mut query: Vec<(String, String)> = base_tag.iter().map(|tag| ("tag".into(), tag.clone())).collect();
        query.extend([("limit".into(), last.to_string()), ("min_share".into(), (ignore_below / 100.0).to_string())]);
        let client = Client::new(server);
        let judge = |view: &[(String, String)]| -> Outcome<(Value, Regressions)> {
            let reply =
                client.get(&format!("/profiles/{id}/regressions?{}", query_string(&[&query[..], view].concat())))?;
            let judged = serde_json::from_value(reply.clone()).map_err(unreadable_reply)?;
            Ok((reply, judged))
        };
        let (mut reply, judged) = judge(view)?;
        if judged.judgement.total.is_some_and(|total| total.before.0 == 0.0 && total.after.0 == 0.0) {
            return Err(fail("no sample of any profile matches, so the gate could never fail; check the filters"));
        }
        if judged.base.is_empty() {
            warn(format!("No earlier profile has {}, so nothing is judged.", base_tag.join(" and ")));
        }
        let gate = |name, judged: &Regressions, limit| {
            judged
                .judgement
                .total
                .map(|total| Gate { change: Change { name, before: total.before.0, after: total.after.0 }, limit })
        };
        let mut gates = Vec::from_iter(self.fail_above.and_then(|limit| gate("total", &judged, limit)));
        for (name, metric, limit) in
            [(STEP_TIME, uploads::STEP_TIME, self.fail_step_above), (IDLE_TIME, GPU_IDLE, self.fail_idle_above)]
        {
            let Some(limit) = limit else { continue };
            // As in the overview, these are figures of whole devices.
            let of_devices = view.iter().filter(|(name, _)| name == "label" || name == "steps").cloned();
            let (_, figures) = judge(&Vec::from_iter(of_devices.chain([("metric".into(), metric.into())])))?;
            if figures.base.is_empty() && !judged.base.is_empty() {
                return Err(fail(format_args!("no profile of the base has a {name}, so that gate could never fail")));
            }
            if let Some(gate) = gate(name, &figures, limit) {
                reply[name.replace(' ', "_")] = change_as_json(gate.change);
                gates.push(gate);
            }
        }
        let above_limits: Vec<String> = gates.iter().filter_map(Gate::regression).collect();
        let regressions = [judged.failures(str::to_owned), above_limits.clone()].concat();

        let base = judged.base.last().map(|base| ("base".into(), base.clone()));
        let comparison = query_string(
            &view.iter().filter(|(_, value)| value != uploads::STEP_TIME).cloned().chain(base).collect::<Vec<_>>(),
        );
        let link = match self.share {
            Some(time) => client.share(id, &comparison, time)?,
            None => printable(format!("{server}/p/{id}?{comparison}").trim_end_matches('?')),
        };
        let printed = if self.json {
            reply["url"] = json!(link);
            print_json(&reply)
        } else if self.markdown {
            judged.print_markdown(self.limit, &above_limits, &link)
        } else {
            judged.print(self.limit, !regressions.is_empty(), &link)
        };
        conclude(regressions, printed)
    }

    /// A gate that could never fail is an error.
    fn gates(&self, total: Change, device_changes: &[Change]) -> Outcome<Vec<Gate>> {
        let named = |name: &str| device_changes.iter().find(|change| change.name == name).copied();
        let candidates = [
            (
                self.fail_above,
                (total.before != 0.0 || total.after != 0.0).then_some(total),
                "no sample of either profile matches, so --fail-above could never fail; check the filters",
            ),
            (
                self.fail_step_above,
                named(STEP_TIME),
                "--fail-step-above needs two GPU traces with steps; --steps NAME makes any repeated range a step",
            ),
            (
                self.fail_idle_above,
                named(IDLE_TIME),
                "--fail-idle-above needs two GPU traces that have device work in the view",
            ),
        ];
        let gate = |(limit, change, problem): (Option<f64>, Option<Change>, &str)| {
            limit.map(|limit| change.map(|change| Gate { change, limit }).ok_or_else(|| fail(problem)))
        };
        candidates.into_iter().filter_map(gate).collect()
    }

    fn open_comparison(&mut self, after: &str) -> Outcome<OpenedView> {
        let link = ProfileLink::parse(after);
        if link.is_none() && self.share.is_some() {
            return Err(fail("--share needs two links; `emberview upload FILE` prints a file's link"));
        }
        // Each link may open on a view of its own, so only the flags say what is compared.
        let after = link.map_or(after.into(), |link| format!("{}/p/{}", link.server, link.id));
        let view = &mut self.arguments.view;
        view.set("base", &self.before);
        if view.get("sort").is_none() {
            view.set("sort", "self_change");
        }
        self.arguments.open(Path::new(&after))
    }

    /// Step time and the like, if both profiles are GPU traces. The `known` warnings are not printed again.
    fn device_changes(&self, opened: &OpenedView, known: &[String]) -> Outcome<Vec<Change>> {
        if !opened.has_devices()? {
            return Ok(Vec::new());
        }
        let overview = opened.ask(&utilization::REPORT, &[])?;
        let (before, after) = (overview.base.as_ref().map_or(0, |base| base.steps.len()), overview.figures.steps.len());
        if before != after {
            warn(format!(
                "The traces have {before} and {after} steps, so their totals and idle times differ for that reason too."
            ));
        }
        if self.fail_step_above.is_some() || self.fail_idle_above.is_some() {
            overview.summary.warnings().iter().filter(|warning| !known.contains(warning)).for_each(warn);
        }
        Ok(overview.changes())
    }

    /// Where a browser shows the comparison, if the profiles are on a server.
    fn link_to(&self, opened: &OpenedView, has_default_sort: bool, is_by_operator: bool) -> Outcome<Option<String>> {
        let ProfileLocation::Server(remote) = &opened.location else { return Ok(None) };
        // On the page, `sort` also changes the graph's colours, so the link has it only if the user asked for it.
        let pairs = remote.view.pairs.iter().filter(|(name, _)| name != "sort" || !has_default_sort);
        let tab = (is_by_operator && remote.view.get("tab").is_none()).then(|| ("tab".into(), "operators".into()));
        let view = query_string(&Vec::from_iter(pairs.cloned().chain(tab)));
        Ok(Some(match self.share {
            Some(time) => remote.client.share(&remote.id, &view, time)?,
            None => format!("{}?{view}", remote.page),
        }))
    }
}

/// An error from printing is looked at last, because a closed pipe must not hide a regression.
fn conclude(regressions: Vec<String>, printed: io::Result<()>) -> Outcome {
    if !regressions.is_empty() {
        regressions.into_iter().for_each(|regression| print_notice(AnsiColor::Red, "regression", regression));
        return Ok(ExitCode::FAILURE);
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}
