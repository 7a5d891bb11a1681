//! Checks that a cluster can restore a build: the version of its nodes, and their repository settings.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use url::Url;

use crate::node::Node;
use crate::node::snapshot::{NodeDescription, describe_nodes};
use crate::snapshot::NodeVersion;

/// Where the nodes read the output of `build`.
pub enum RepositoryLocation {
    Directory(PathBuf),
    /// Its path ends with a slash.
    Url(Url),
}

impl RepositoryLocation {
    /// The repository is read-only, since it lacks the metadata that a node needs in order to change it.
    pub(super) fn build_definition(&self) -> Value {
        match self {
            Self::Directory(path) => json!({"type": "fs", "settings": {"location": path, "readonly": true}}),
            Self::Url(url) => json!({"type": "url", "settings": {"url": url.as_str()}}),
        }
    }

    /// Fails, with the line to add, if the settings of `node` certainly do not permit this location.
    fn ensure_permitted(&self, node: &NodeDescription) -> Result<()> {
        let Some((paths, urls)) = &node.repository_settings else { return Ok(()) };
        let (setting, mut values, value, alternative) = match self {
            // A relative path is relative to a directory of the node, so only the node can resolve it.
            Self::Directory(path)
                if paths.iter().any(|root| path.starts_with(root) || Path::new(root).is_relative()) =>
            {
                return Ok(());
            }
            Self::Directory(path) if path.is_relative() && !paths.is_empty() => return Ok(()),
            Self::Url(url) if urls.iter().any(|pattern| pattern.contains('*') || url.as_str() == pattern) => {
                return Ok(());
            }
            Self::Directory(path) => (
                "path.repo",
                paths.clone(),
                path.display().to_string(),
                "If the nodes see the directory at another path, pass --node-path; if they share no disk, --listen",
            ),
            Self::Url(url) => {
                ("repositories.url.allowed_urls", urls.clone(), format!("{url}*"), "A URL is compared as text")
            }
        };
        values.push(value.clone());
        bail!(
            "the node {} may not read {value}. Put this line into the {}.yml of every node, and restart them: \
             `{setting}: {}`. {alternative}. `index populate` needs no setting",
            node.name,
            node.version.split('-').next().unwrap_or_default(),
            json!(values)
        )
    }
}

fn find_oldest_version(nodes: &[NodeDescription]) -> Result<NodeVersion> {
    let parse_version = |node: &NodeDescription| {
        node.version.parse().map_err(|reason| anyhow!("the node {} runs {}: {reason}", node.name, node.version))
    };
    Ok(nodes
        .iter()
        .map(parse_version)
        .collect::<Result<Vec<NodeVersion>>>()?
        .into_iter()
        .min()
        .expect("describe_nodes returns at least one node"))
}

/// Returns the version to build for. Fails if the cluster could restore from no location.
pub fn check_nodes_for_build(node: &Node, output_path: &Path) -> Result<NodeVersion> {
    let nodes = describe_nodes(node)?;
    let (version, location) = (find_oldest_version(&nodes)?, RepositoryLocation::Directory(output_path.into()));
    if let Some((node, error)) = nodes.iter().find_map(|node| Some((node, location.ensure_permitted(node).err()?))) {
        match &node.repository_settings {
            Some((paths, urls)) if paths.is_empty() && urls.is_empty() => return Err(error),
            _ => log::warn!("`index restore` will need another location than --output: {error}"),
        }
    }
    Ok(version)
}

pub(super) fn check_nodes_for_restore(
    node: &Node,
    built_for: NodeVersion,
    location: &RepositoryLocation,
) -> Result<()> {
    let nodes = describe_nodes(node)?;
    let version = find_oldest_version(&nodes)?;
    if version.product != built_for.product || version < built_for {
        bail!("the build is for {built_for}, and the cluster runs {version}; build with --node-version {version}");
    } else if version.select_codec() != built_for.select_codec() {
        log::warn!(
            "the build has the codec {}, and {version} writes {}, so queries can be slower than on an index that \
             the node wrote; for benchmarks, build with --node-version {version}",
            built_for.select_codec().name(),
            version.select_codec().name()
        );
    }
    nodes.iter().try_for_each(|node| location.ensure_permitted(node))
}
