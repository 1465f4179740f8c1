//! From typed arguments to inputs, variants and parameter values. Each is honoured or refused by name.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;

use super::arguments::{Arguments, assignment};
use super::grid::{self, Point};
use crate::graph::{JUDGE, Pipeline, Place, Placed, ReadingOption, Values, Variant};
use crate::model::{Config, SETTINGS};
use crate::{Error, Result, VariantName};

/// The variant of a run that has no model to choose.
const ONLY_VARIANT: &str = "default";
/// The stand-in of a variant that names no model.
pub(super) const NO_MODEL: &str = "none";

type Inputs = IndexMap<String, Vec<PathBuf>>;

/// The arguments, resolved against one pipeline.
pub(super) struct Settings {
    pub config: Config,
    pub inputs: Inputs,
    pub variants: Vec<Variant>,
    pub reading: Vec<ReadingOption>,
    /// Inputs that are missing or misnamed. The graph can be checked without them.
    pub problems: Vec<Error>,
}

impl Settings {
    pub fn resolve(arguments: &Arguments, pipeline: &Pipeline) -> Result<Self> {
        let mut config =
            arguments.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        // A bare name is a variant with no model, for a pipeline that calls none.
        let mut add = |spec: &str| match spec.contains(['=', ':']) {
            true => config.add_variant(spec.parse()?),
            false => config.add_variant(format!("{spec}=builtin:{NO_MODEL}").parse()?),
        };
        Error::all(
            arguments
                .variant
                .iter()
                .filter_map(|spec| add(spec).err())
                .map(|error| error.at("--variant")),
        )?;
        if config.variants().is_empty() {
            let stand_ins = pipeline.stand_ins.iter().map(|name| (name.as_str(), name.as_str()));
            for (name, model) in
                stand_ins.chain(pipeline.stand_ins.is_empty().then_some((ONLY_VARIANT, NO_MODEL)))
            {
                config.add_variant(format!("{name}=builtin:{model}").parse()?)?;
            }
        }

        let points = grid::points(&config.variants(), &arguments.vary)?;
        config.replace_variants(points.iter().map(|point| (&point.name, &point.origin)));

        let compared = config.variants();
        match (&arguments.judge_model, arguments.judge.len() + arguments.prefer.len()) {
            (None, 0) => {}
            (Some(model), 1..) => config.add_apart(
                format!("{JUDGE}={model}").parse().map_err(|it: Error| it.at("--judge-model"))?,
            )?,
            (None, _) => {
                return Err(
                    Error::new("no judge is named").hint("add --judge-model PROVIDER:MODEL")
                );
            }
            (Some(_), 0) => {
                return Err(Error::new("there is no question for it")
                    .at("--judge-model")
                    .hint("add --judge or --prefer"));
            }
        }

        let mut overrides = Overrides {
            pipeline,
            began_in_format_1: arguments.began_in_format_1,
            variants: compared,
            points: &points,
            given: Vec::new(),
            reading: Vec::new(),
            problems: Vec::new(),
        };
        if let Some(path) = &arguments.config {
            overrides.add_config(&config, path);
        }
        let (inputs, problems) = resolve_inputs(arguments, &mut overrides)?;
        for text in &arguments.set {
            let set = overrides.add_flag(text, &mut config);
            overrides.problems.extend(set.err());
        }
        for Point { name, values, .. } in &points {
            for (key, value) in values {
                let place = Place::named(format_args!("--vary {key}"));
                let set = overrides.set(Some(name), key, value, place, &mut config);
                overrides.problems.extend(set.err());
            }
        }
        let reading = std::mem::take(&mut overrides.reading);
        match overrides.finish() {
            Ok(variants) => Ok(Self { config, inputs, variants, reading, problems }),
            Err(error) => {
                Err(Error::all(pipeline.problems.iter().cloned().chain(problems).chain([error]))
                    .unwrap_err())
            }
        }
    }
}

/// The paths of each input, and what is wrong with the flags that give them.
fn resolve_inputs(
    arguments: &Arguments,
    overrides: &mut Overrides<'_>,
) -> Result<(Inputs, Vec<Error>)> {
    let pipeline = overrides.pipeline;
    let mut inputs: IndexMap<_, _> =
        pipeline.inputs.keys().map(|name| (name.clone(), Vec::new())).collect();
    let mut problems = Vec::new();
    for (flag, name, path) in arguments.paths()? {
        match inputs.get_mut(name) {
            Some(paths) if paths.is_empty() || pipeline.inputs[name].many => paths.push(path),
            Some(_) => problems
                .push(Error::new(format!("`{}` takes this input once", pipeline.name)).at(flag)),
            None if pipeline.params.contains_key(name) => {
                overrides.add(
                    None,
                    name,
                    &format!("@{}", path.display()).into(),
                    Place::named(flag),
                    Path::new(""),
                );
            }
            None => problems.push(
                Error::unknown(
                    &format!("input of `{}`:", pipeline.name),
                    name,
                    pipeline.inputs.keys(),
                )
                .at(flag),
            ),
        }
    }
    inputs.retain(|name, paths| {
        let input = &pipeline.inputs[name];
        let missing = paths.is_empty() && !input.optional;
        if missing {
            let flag = if arguments.input_flags().iter().any(|(flag, _)| flag == name) {
                format!("--{name} PATH")
            } else {
                format!("--input {name}=PATH")
            };
            problems.push(
                Error::new(format!("`{}` needs the input `{name}`", pipeline.name))
                    .hint(format!("give {flag}. {}", input.help).trim_end()),
            );
        }
        !missing
    });
    Ok((inputs, problems))
}

/// Parameter values as they are given, for all variants or for one.
struct Overrides<'a> {
    pipeline: &'a Pipeline,
    began_in_format_1: bool,
    variants: Vec<VariantName>,
    points: &'a [Point<'a>],
    given: Vec<(Option<VariantName>, String, crate::graph::Placed)>,
    reading: Vec<ReadingOption>,
    problems: Vec<Error>,
}

impl Overrides<'_> {
    fn add(
        &mut self,
        variant: Option<&VariantName>,
        name: &str,
        value: &toml::Value,
        place: Place,
        folder: &Path,
    ) {
        let is_reading =
            ReadingOption::KEYS.contains(&name) && !self.pipeline.params.contains_key(name);
        if let Some(value) = value.as_str().filter(|_| is_reading) {
            let (variant, key) = (variant.cloned(), name.to_owned());
            return self.reading.push(ReadingOption { variant, key, value: value.to_owned() });
        }
        let known = self.pipeline.params.keys().map(String::as_str).chain(SETTINGS.iter().copied());
        let known = known.chain(ReadingOption::KEYS);
        let param = self
            .pipeline
            .params
            .get(name)
            .ok_or_else(|| Error::unknown("parameter", name, known).at(&place));
        match param.and_then(|param| param.accept(value, place, folder)) {
            Ok(value) => self.given.push((variant.cloned(), name.to_owned(), value)),
            Err(error) => self.problems.push(error),
        }
    }

    fn add_config(&mut self, config: &Config, path: &Path) {
        let variants = self.variants.clone();
        for variant in [None].into_iter().chain(variants.iter().map(Some)) {
            for (name, value) in config.params(variant) {
                let place = Place::named(format_args!("{}, `{name}`", path.display()));
                self.add(variant, name, value, place, path.parent().unwrap_or(Path::new("")));
            }
        }
    }

    fn add_flag(&mut self, text: &str, config: &mut Config) -> Result<()> {
        let (key, value) = assignment(text, "--set", "[VARIANT.]PARAM=VALUE")?;
        let place = Place::named(format_args!("--set {key}"));
        // A variant's name may hold dots itself, as `gpt-4.1` does. Before a grid, it means all its copies.
        let names = self.points.iter().flat_map(|it| [(&it.name, it), (&it.origin, it)]);
        let prefixed = names.filter_map(|(name, point)| {
            Some((key.strip_prefix(&**name)?.strip_prefix('.')?, &point.name))
        });
        let prefixed = prefixed.unique().min_set_by_key(|(name, _)| name.len());
        match key.split_once('.') {
            Some((JUDGE, name)) if prefixed.is_empty() && config.is_apart(&JUDGE.into()) => {
                match Config::is_setting(name) {
                    true => config
                        .set(Some(&JUDGE.into()), name, value)
                        .map_err(|error| error.at(place)),
                    false => Err(Error::unknown("setting", name, SETTINGS).at(place)),
                }
            }
            _ if !prefixed.is_empty() => prefixed.into_iter().try_for_each(|(name, variant)| {
                self.set(Some(variant), name, value, place.clone(), config)
            }),
            Some((variant, _)) if !Config::is_setting(key) => {
                Err(Error::unknown("variant", variant, &self.variants).at(place))
            }
            _ => self.set(None, key, value, place, config),
        }
    }

    fn set(
        &mut self,
        variant: Option<&VariantName>,
        name: &str,
        value: &str,
        place: Place,
        config: &mut Config,
    ) -> Result<()> {
        if Config::is_setting(name) && !self.pipeline.params.contains_key(name) {
            return config.set(variant, name, value).map_err(|error| error.at(place));
        }
        self.add(variant, name, &value.into(), place, Path::new(""));
        Ok(())
    }

    /// A variant's own value goes before one for all, and a later one before an earlier.
    fn finish(self) -> Result<Vec<Variant>> {
        Error::all(self.problems)?;
        let value = |variant: &VariantName, name: &String| {
            let given = |name: &String| {
                let last = |to| self.given.iter().rfind(|it| it.0.as_ref() == to && it.1 == *name);
                last(Some(variant)).or(last(None)).map(|given| &given.2)
            };
            let param = &self.pipeline.params[name];
            let instead = param.unless.as_ref().and_then(given);
            let unset = instead.map(|it| Placed { value: ().into(), place: it.place.clone() });
            let earlier = param.in_format_1.as_ref().filter(|_| self.began_in_format_1);
            let value = given(name).or(earlier).or(param.default.as_ref()).cloned().or(unset);
            value.map(|value| (name.clone(), value)).ok_or_else(|| {
                Error::new(format!("`{}` needs the parameter `{name}`", self.pipeline.name))
                    .hint(format!("give --set {name}=VALUE. {}", param.help).trim_end())
            })
        };
        let variant = |name: &VariantName| {
            let (params, missing): (Values, Vec<_>) =
                self.pipeline.params.keys().map(|param| value(name, param)).partition_result();
            Error::all(missing).map(|()| Variant { name: name.clone(), params })
        };
        self.variants.iter().map(variant).collect()
    }
}
