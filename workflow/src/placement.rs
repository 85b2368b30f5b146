//! The backend that each step runs on: the engine's own, unless the configuration or the workflow
//! file places the step elsewhere.

use std::collections::BTreeSet;

use glob::{MatchOptions, Pattern, PatternError};
use septum_core::backend::factories;
use septum_core::lang::did_you_mean;
use septum_core::{Device, ErrorDetail, ErrorKind, Result};

use crate::Workflow;
use crate::definition::StepBackend;

const CPU_BACKEND: &str = "cpu";

/// Keys that come from environment variables are in lower case.
const IGNORING_CASE: MatchOptions = MatchOptions {
    case_sensitive: false,
    require_literal_separator: false,
    require_literal_leading_dot: false,
};

/// One of an engine's devices. The default is the one that it was built for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Placement {
    /// 0, or one more than an index into [`Placements::other_backends`].
    pub index: usize,
}

/// The default has one device, and is for planning without any.
#[derive(Debug, Clone, Default)]
pub(crate) struct Placements {
    pub other_backends: Vec<String>,
    /// For steps with `backend = "cpu"`.
    cpu: Placement,
    /// The most specific first.
    rules: Vec<Rule>,
}

/// An entry of the configuration's `placement`.
#[derive(Debug, Clone)]
struct Rule {
    pattern: Pattern,
    placement: Placement,
}

impl Rule {
    fn fits<S: AsRef<str>>(&self, names: &[S]) -> bool {
        let fits = |name: &S| self.pattern.matches_with(name.as_ref(), IGNORING_CASE);
        names.iter().any(fits)
    }

    /// How many characters it spells out.
    fn specificity(&self) -> usize {
        self.pattern.as_str().chars().filter(|&c| c != '*').count()
    }
}

impl Placements {
    /// Those that the options of `main` ask for.
    pub fn new(main: &Device, workflow: &Workflow) -> Result<Self> {
        let mut placements = Self::default();
        placements.cpu = placements.add_backend(CPU_BACKEND, main);
        if main.options().placement.is_empty() {
            return Ok(placements);
        }

        let known_names = known_names(workflow);
        let backends: Vec<&str> = factories().iter().map(|factory| factory.name()).collect();
        for (key, backend) in &main.options().placement {
            let refuse = |problem| PlacementError {
                key: key.clone(),
                problem,
            };
            let backend = backend.trim().to_lowercase();
            if !backends.contains(&backend.as_str()) {
                let suggestion = did_you_mean(&backend, &backends);
                return Err(refuse(Problem::UnknownBackend {
                    backend,
                    suggestion,
                })
                .into());
            }

            let rule = Rule {
                pattern: Pattern::new(key).map_err(|source| refuse(source.into()))?,
                placement: placements.add_backend(&backend, main),
            };
            if !rule.fits(&known_names) {
                let suggestion = did_you_mean(key, BTreeSet::from_iter(workflow.step_names()));
                return Err(refuse(Problem::UnknownStep { suggestion }).into());
            }
            placements.rules.push(rule);
        }
        placements
            .rules
            .sort_by_key(|rule| std::cmp::Reverse(rule.specificity()));
        Ok(placements)
    }

    fn add_backend(&mut self, backend: &str, main: &Device) -> Placement {
        let info = main.info();
        if backend == info.backend || (backend == CPU_BACKEND && info.is_cpu_device) {
            return Placement::default();
        }
        let known = self.other_backends.iter().position(|own| own == backend);
        let position = known.unwrap_or_else(|| {
            self.other_backends.push(backend.to_owned());
            self.other_backends.len() - 1
        });
        Placement {
            index: position + 1,
        }
    }

    /// Where a step runs that goes by these `names`, and for which its file asks for `requested`.
    pub fn of_step(&self, names: &[&str], requested: StepBackend) -> Result<Placement> {
        let mut fitting = self.rules.iter().filter(|rule| rule.fits(names));
        let Some(best) = fitting.next() else {
            return Ok(match requested {
                StepBackend::Cpu => self.cpu,
                StepBackend::Default => Placement::default(),
            });
        };

        let is_rival = |rule: &&Rule| {
            rule.specificity() == best.specificity() && rule.placement != best.placement
        };
        match fitting.find(is_rival) {
            None => Ok(best.placement),
            Some(rival) => {
                let error = PlacementError {
                    key: best.pattern.as_str().to_owned(),
                    problem: Problem::Tie {
                        rival: rival.pattern.as_str().to_owned(),
                    },
                };
                Err(error.into())
            }
        }
    }
}

/// What a key may name. One configuration serves many workflows, so that is more than this one has.
fn known_names(workflow: &Workflow) -> Vec<String> {
    let registry = workflow.registry();
    let stages = registry.stages().map(|stage| stage.item.name());
    let kernels = registry.kernels().iter().map(|(name, ..)| name);

    let mut names = workflow.step_names();
    for name in stages.chain(kernels) {
        let short_name = name.split_once('.').map(|(_, short_name)| short_name);
        names.extend(short_name.into_iter().chain([name]).map(str::to_owned));
    }
    names.extend(
        registry
            .workflows()
            .map(|known| known.item.name().to_owned()),
    );
    names
}

#[derive(Debug, thiserror::Error)]
#[error("`placement.\"{key}\"`: {problem}")]
struct PlacementError {
    key: String,
    #[source]
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("there is no backend `{backend}`{suggestion}")]
    UnknownBackend { backend: String, suggestion: String },
    #[error("no step, stage, kernel or workflow has such a name{suggestion}")]
    UnknownStep { suggestion: String },
    #[error(
        "`{rival}` fits the step as well, and names another backend; add a key with the step's whole name"
    )]
    Tie { rival: String },
    #[error("it is no pattern: {}", .0.msg)]
    Pattern(#[from] PatternError),
}

impl ErrorDetail for PlacementError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Config
    }
}
