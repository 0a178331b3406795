//! Every view parameter as a flag.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::view::query::params::{PARAMETERS, ParameterSet, Stage, is_parameter};
use crate::view::query::parsers::Shape;

/// Names and values, as in a query string.
#[derive(Clone)]
pub struct ViewFlags {
    pub pairs: Vec<(String, String)>,
}

impl Args for ViewFlags {
    fn augment_args(command: Command) -> Command {
        command.args(PARAMETERS.iter().map(|parameter| {
            let flag = Arg::new(parameter.name).long(parameter.name.replace('_', "-")).help(parameter.about);
            let flag = flag.help_heading("View").action(ArgAction::Append).value_name("VALUE");
            match parameter.shape {
                Shape::Flag => {
                    flag.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL")
                }
                Shape::Choice(names) => flag.value_parser(PossibleValuesParser::new(names)),
                _ => flag,
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ViewFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let pairs = PARAMETERS.iter().flat_map(|parameter| {
            matches
                .get_many::<String>(parameter.name)
                .into_iter()
                .flatten()
                .map(|value| (parameter.name.into(), value.clone()))
        });
        Ok(Self { pairs: pairs.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl ViewFlags {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.pairs.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The parameters of a further question about the same samples: `further`, and then those of this view that choose them.
    pub fn carried_over<'a>(&'a self, further: &'a [(&'a str, &'a str)]) -> impl Iterator<Item = (&'a str, &'a str)> {
        let choosing = ParameterSet::of(&[Stage::Input, Stage::Filters, Stage::Selection], &[]);
        let is_kept =
            move |(name, _): &(&str, &str)| choosing.contains(name) && further.iter().all(|(other, _)| other != name);
        further.iter().copied().chain(self.pairs.iter().map(|(name, value)| (&**name, &**value)).filter(is_kept))
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.pairs.retain(|(key, _)| key != name);
        self.pairs.push((name.into(), value.into()));
    }
}

/// Hides from a command's help the other parameters, and the limits, which a refusal names. They are still accepted.
pub fn help_for(command: Command, shown: ParameterSet) -> Command {
    command.mut_args(|flag| {
        let name = flag.get_id().as_str();
        let is_hidden = is_parameter(name) && !shown.contains(name) || flag.get_help_heading() == Some("Limits");
        if is_hidden { flag.hide(true) } else { flag }
    })
}
