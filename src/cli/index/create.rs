//! The arguments of `index create`.

use std::path::PathBuf;

use argh::ArgsInfo;

use crate::cancellation::CancellationToken;
use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::options::{Recipe, command};
use crate::cli::output::print_line;
use crate::cli::runner::run_with_logging;
use crate::cli::settings::Settings;
use crate::cli::values::BoundedNumber;
use crate::collection::FileSet;
use crate::index;
use crate::node::{Index, Node, NodeSettings, check_index_name};
use crate::state_store::StateStore;

/// The options that do not determine the documents. Any other conflicts with `--recipe`.
const RECIPE_OPTIONS: [&str; 7] = [
    "--recipe",
    "--index-name",
    "--number-of-replicas",
    "--number-of-shards",
    "--codec",
    "--enable-source",
    "--index-body",
];

command! { [content layout]
    /// Create an empty index, and store its recipe: the files, mapping, filters and settings. Prints its uuid.
    #[argh(subcommand, name = "create")]
    pub struct CreateCommand {
        /// the name of the new index (default: that in --recipe, else the collection's name)
        /// [VESIRO_INDEXER_INDEX_NAME]
        #[argh(option, arg_name = "name")]
        index_name: Option<String>,
        /// the number of replicas per shard (default: 0, or the minimum that the cluster accepts)
        /// [VESIRO_INDEXER_NUMBER_OF_REPLICAS]
        #[argh(option, arg_name = "n")]
        number_of_replicas: Option<BoundedNumber<0, 1024>>,
        /// instead of the document options: the output of `index status --json`, or - for stdin. Options such as
        /// --number-of-shards replace its settings
        #[argh(option, long = "recipe", arg_name = "file")]
        recipe_path: Option<PathBuf>,
    }
}

impl CreateCommand {
    pub fn run(&self, settings: &Settings, node_settings: NodeSettings) -> Result<u8, UsageError> {
        let recipe = self.read_recipe(settings)?;
        let replica_count = self.number_of_replicas.map(|count| count.0 as u32);
        let (spec, replica_count) = match &recipe {
            Some(recipe) => self.layout_arguments().override_spec(recipe.spec.clone(), replica_count)?,
            None => {
                let document_spec = self.document_arguments().resolve(settings)?;
                let replica_count = settings.resolve(self.number_of_replicas, "NUMBER_OF_REPLICAS")?;
                self.layout_arguments().resolve(settings, document_spec, replica_count.map(|count| count.0 as u32))?
            }
        };
        let (original_name, original_count) =
            recipe.map(|recipe| (recipe.index_name, recipe.document_count)).unwrap_or_default();
        let name = settings
            .resolve(self.index_name.clone(), "INDEX_NAME")?
            .or(original_name)
            .unwrap_or_else(|| derive_index_name(&spec.document_spec.selection.files));
        check_index_name(&name)?;
        let target =
            original_count.filter(|count| *count > 0).map_or(String::new(), |count| format!(" --doc-total {count}"));
        let state_store_path = settings.resolve_state_store_path()?;
        run_with_logging(settings, || {
            let index = Index::new(&Node::new(node_settings, CancellationToken::default())?, &name);
            let mapping = spec.document_spec.mapping.name();
            let uuid = index::create::run(&index, &StateStore::open(&state_store_path)?, spec, replica_count)?;
            log::info!(
                "created {name} with the mapping {mapping}; next, run `index populate --index-name {name}{target}`"
            );
            Ok(print_line(uuid)?)
        })
    }

    fn read_recipe(&self, settings: &Settings) -> Result<Option<Recipe>, UsageError> {
        let Some(path) = &self.recipe_path else { return Ok(None) };
        let mut options = Self::get_args_info().flags.iter().map(|flag| flag.long);
        match options.find(|option| !RECIPE_OPTIONS.contains(option) && settings.args.iter().any(|arg| arg == option)) {
            Some(option) => fail_with_usage_error(format!(
                "--recipe and {option} are mutually exclusive, because the recipe determines the documents"
            )),
            None => Ok(Some(Recipe::read(path)?)),
        }
    }
}

/// Converts the collection's name, or the file stem of `--paths`, to an index name.
fn derive_index_name(files: &FileSet) -> String {
    let name = files.parts()[0].to_string().to_lowercase();
    let stem = name.rsplit('/').next().and_then(|file_name| file_name.split('.').next()).unwrap_or_default();
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    stem.replace(is_separator, "-").trim_matches(['-', '_']).into()
}
