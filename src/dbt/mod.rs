//! `whydiff dbt`: from a dbt project's artifacts to a comparison with production for each model.

mod freshness;
mod identity;
mod keys;
mod lineage;
mod manifest;
mod profile;
mod select;
mod warehouses;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::api::Freshness;
use crate::report::{EntryResult, Lineage};
use crate::spec::{Settings, SideSettings};
use crate::util::error::{Context, Error, Result};
use crate::util::side::Side;
use freshness::Records;
use lineage::Lineages;
use manifest::{Manifest, Node, RunResults};
use profile::Profile;

pub struct Request {
    pub state: PathBuf,
    pub select: Vec<String>,
    pub skip: Vec<String>,
    pub has_downstream: bool,
    pub project_dir: PathBuf,
    pub profiles_dir: Option<PathBuf>,
    pub profile: Option<String>,
    pub target: Option<String>,
    pub state_target: Option<String>,
    pub target_path: Option<PathBuf>,
}

pub enum Work {
    /// Production is the source. `if_no_source` is the reason to report if production's table does not exist.
    Compare {
        settings: Result<Box<Settings>>,
        if_no_source: String,
        freshness: Freshness,
    },
    Known(EntryResult),
}

struct Project<'a> {
    request: &'a Request,
    manifest: PathBuf,
    profile: Profile,
    built: Manifest,
    production: Manifest,
    results: RunResults,
}

pub struct Model {
    pub name: String,
    pub work: Work,
    /// It is `None` for a model that is no longer in the project.
    pub lineage: Option<Lineage>,
}

/// Returns the chosen models, each after those that it is built from.
pub fn models(request: &Request) -> Result<Vec<Model>> {
    let settings = profile::read_yaml(&request.project_dir.join("dbt_project.yml"))
        .map_err(|error| error.hint("run this in a dbt project, or name its folder with --project-dir"))?;
    let stated = profile::rendered_text(&settings["target-path"])?.unwrap_or("target".to_string());
    let artifacts = request.project_dir.join(request.target_path.as_deref().unwrap_or(Path::new(&stated)));
    let state = if request.state.is_dir() { request.state.join("manifest.json") } else { request.state.clone() };
    if let Ok(state) = std::fs::canonicalize(&state)
        && let Ok(own) = std::fs::canonicalize(artifacts.join("manifest.json"))
        && own == state
    {
        return Err(Error::new("--state is the project's own manifest, which each dbt command overwrites")
            .hint("copy production's manifest.json to another folder"));
    }
    let project = Project {
        request,
        manifest: artifacts.join("manifest.json"),
        profile: Profile::read(request, &settings)?,
        built: Manifest::read(&artifacts.join("manifest.json")).map_err(|error| error.hint("run `dbt build` first"))?,
        production: Manifest::read(&state)
            .map_err(|error| error.hint("--state takes production's manifest.json, or its folder"))?,
        results: RunResults::read(&artifacts.join("run_results.json"))?,
    };
    let (folder, package) = (&request.project_dir, settings["name"].as_str());
    let records =
        Records { folder, artifacts: &artifacts, package, manifest: &project.built, results: &project.results };
    let edited = records.edited();
    let changed = &select::changed(&project.built, &project.production) | &edited;
    let mut freshness = records.freshness(&changed, &edited);
    let chosen = select::choose(request, &project.built, &changed)?;
    let (lineages, mut models) = (Lineages::new(&project.built, &changed, &chosen), Vec::new());
    for node in chosen {
        let freshness = freshness.remove(node.unique_id.as_str()).unwrap_or(Freshness::Fresh);
        models.push(Model {
            name: project.built.label(node),
            work: project.work(node, freshness),
            lineage: Some(lineages.of(node)),
        });
    }
    let is_gone = |node: &&Node| {
        request.select.is_empty() && !node.is_ephemeral() && project.built.node(&node.unique_id).is_none()
    };
    let gone = project.production.models().filter(is_gone).filter(|node| !select::is_skipped(request, node));
    models.extend(gone.map(|node| Model {
        name: project.production.label(node),
        work: unmatched(Side::Source, "it is in production, and no longer in the project"),
        lineage: None,
    }));
    // A model has more models upstream than any of those has.
    models
        .sort_by_key(|model| (model.lineage.as_ref().map_or(usize::MAX, |own| own.upstream.len()), model.name.clone()));
    Ok(models)
}

fn unmatched(side: Side, reason: &str) -> Work {
    Work::Known(EntryResult::Unmatched { reason: reason.to_string(), side })
}

impl Project<'_> {
    fn work(&self, node: &Node, freshness: Freshness) -> Work {
        let skipped = |reason: &str| Work::Known(EntryResult::skipped(reason));
        if node.is_ephemeral() {
            return skipped("it is ephemeral, so it has no table");
        }
        if node.own_settings()["enabled"] == false {
            return skipped("its meta turns whydiff off");
        }
        if select::is_skipped(self.request, node) {
            return skipped("it was named by --skip");
        }
        // A table from an earlier build may still be there, and would be mistaken for the result of this build.
        if let Some(status) = self.results.statuses.get(&node.unique_id)
            && ["error", "fail", "skipped"].contains(&status.as_str())
        {
            return Work::Known(EntryResult::Failed {
                reason: format!("dbt did not build it: its status in run_results.json is `{status}`"),
            });
        }
        let Some(in_production) = self.production.node(&node.unique_id) else {
            return unmatched(Side::Target, "it is a new model, which production does not have");
        };
        if in_production.is_ephemeral() {
            return unmatched(Side::Target, "it has no production twin: there it is ephemeral");
        }
        if let Freshness::Stale(reason) = &freshness {
            return Work::Known(EntryResult::Failed {
                reason: format!("its table is stale, because {reason}; build it with dbt, and compare again"),
            });
        }
        Work::Compare {
            settings: self.settings(node, in_production).map(Box::new),
            freshness,
            if_no_source: format!(
                "it has no production twin: {} does not exist; if production is on another server, name its target with --state-target",
                in_production.relation()
            ),
        }
    }

    fn settings(&self, node: &Node, in_production: &Node) -> Result<Settings> {
        let target = SideSettings::table(&self.profile.built(node)?, &node.relation());
        let source = match self.profile.production(in_production, node)? {
            Some(url) => SideSettings::table(&url, &in_production.relation()),
            None => SideSettings::table(&self.profile.built(node)?, &in_production.full_relation()),
        };
        if source == target {
            return Err(Error::new(format!(
                "it would be compared with itself: both manifests put it in {}",
                node.relation()
            ))
            .hint("build with a development target, or name production's with --state-target"));
        }
        let mut own = node.own_settings();
        if let Some(members) = own.as_object_mut() {
            members.remove("enabled");
        }
        let mut own: Settings =
            serde_json::from_value(if own.is_null() { Value::Object(Default::default()) } else { own })
                .context("its meta.whydiff is wrong")
                .map_err(|error| {
                    error.rewrite(|text| text.split(", expected one of").next().unwrap_or(text).to_string())
                })
                .map_err(|error| error.hint("it takes the settings of a [diffs.NAME], and `enabled`"))?;
        if own.source.is_some() || own.target.is_some() {
            return Err(Error::new("its meta.whydiff may not name a source or a target"));
        }
        own.resolve_paths_from(&self.request.project_dir);
        let key = if own.key.is_none() && own.no_key != Some(true) { keys::find(&self.built, node) } else { None };
        Ok(Settings {
            manifest: Some(self.manifest.clone()),
            source: Some(source),
            target: Some(target),
            key: own.key.take().or(key),
            ..own
        })
    }
}
