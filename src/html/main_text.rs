//! Selects the lines of a [`Page`] that are its main text.
//!
//! 1. Each line gets a *prose length*: its length outside links, if it is long enough to be a sentence.
//! 2. An element that is named like boilerplate, but wraps the page's content, loses that role.
//! 3. The element with the most prose in its nearest descendants is the *container*.
//! 4. The container is widened to an ancestor that adds enough prose.
//! 5. Boilerplate elements and lists of links inside it are removed.
//!
//! A page without a dominant container keeps its visible text. If the result has almost no prose, excluded elements
//! with the prose of an article are restored, and the selection is repeated.

use super::page::{Line, Page};
use super::role::Role;
use super::section::apply_id_roles;
use super::tag::TagKind;

/// Subtracted from each line, so that labels and menu items are not prose.
const MIN_PROSE_LINE_BYTES: usize = 30;
/// A container with less prose is not an article.
const MIN_ARTICLE_BYTES: f32 = 100.0;
/// A container with less prose is an article only if it has `MIN_SHORT_ARTICLE_SHARE` of the text outside links.
const SHORT_ARTICLE_BYTES: f32 = 1200.0;
const MIN_SHORT_ARTICLE_SHARE: f32 = 0.4;
/// The factor of the prose in a container's score for each level of nesting between them.
const NESTING_DECAY: f32 = 0.5;
/// The factors of a container's score for its role, or for that of an ancestor.
const BOILERPLATE_WEIGHT: f32 = 0.25;
const CONTENT_WEIGHT: f32 = 1.3;
const ARTICLE_BODY_WEIGHT: f32 = 2.0;
/// An ancestor replaces the container if it adds this share of the container's prose.
const MIN_WIDENING_GAIN: f32 = 0.3;
/// The minimum share of prose in the text that such an ancestor adds.
const MIN_WIDENING_DENSITY: f32 = 0.55;
const MAX_WIDENING_LEVELS: usize = 3;
/// Each `<h1>` is searched for in a title of up to this length.
const MAX_COMPARED_TITLE_BYTES: usize = 1024;
/// With less text outside its boilerplate and headings, a page keeps its boilerplate.
const MIN_VISIBLE_BYTES: usize = 10;
/// An excluded element with less prose is a notice, and is never restored.
const MIN_RESTORED_BYTES: f32 = 250.0;

/// Returns the main text, with a line for each block.
pub fn extract_main_text(page: &Page) -> String {
    let layout = Layout::new(page, resolve_roles(page));
    let mut lines = layout.select_lines();
    if lines.iter().map(|line| measure_prose(page, line)).sum::<f32>() < MIN_ARTICLE_BYTES {
        // A listing has no prose either, but has more text than a notice beside it.
        let selected_len: usize = lines.iter().map(|line| line.range.len()).sum();
        if let Some(roles) = layout.restore_excluded_prose(MIN_RESTORED_BYTES.max(selected_len as f32)) {
            lines = Layout::new(page, roles).select_lines();
        }
    }
    lines.iter().map(|line| page.get_text(line)).collect::<Vec<_>>().join("\n")
}

fn measure_prose(page: &Page, line: &Line) -> f32 {
    if page.is_heading(line) || line.is_mostly_links() || line.is_mostly_boilerplate() {
        return 0.0;
    }
    (line.range.len() - line.link_len).saturating_sub(MIN_PROSE_LINE_BYTES) as f32
}

/// Returns the role of each element. That of a wrapper, such as `<div class="sidebar-layout">`, becomes neutral.
fn resolve_roles(page: &Page) -> Vec<Role> {
    #[derive(Clone, Copy, Default)]
    struct Subtree {
        prose_len: f32,
        has_title: bool,
        has_declared_content: bool,
    }
    let roles = apply_id_roles(page);
    let mut subtrees = vec![Subtree::default(); page.elements.len()];
    for line in &page.lines {
        subtrees[line.element_index].prose_len += measure_prose(page, line);
    }
    for (index, element) in page.elements.iter().enumerate().skip(1).rev() {
        let (child, parent) = (subtrees[index], &mut subtrees[element.parent_index]);
        if roles[index] < Role::Peripheral || roles[index] == Role::ArticleBody || child.has_title {
            parent.prose_len += child.prose_len;
        }
        parent.has_title |= child.has_title || element.kind == TagKind::Heading(1);
        parent.has_declared_content |=
            child.has_declared_content || element.kind == TagKind::Main || element.role == Role::ArticleBody;
    }
    let page_prose_len = subtrees[0].prose_len;
    let resolve_role = |(role, subtree): (Role, &Subtree)| {
        let has_most_prose = subtree.prose_len > (0.5 * page_prose_len).max(MIN_ARTICLE_BYTES);
        let is_wrapper = match role {
            Role::Metadata | Role::Boilerplate => has_most_prose || subtree.has_declared_content,
            Role::Peripheral | Role::Comments | Role::Hidden => {
                has_most_prose && (subtree.has_title || subtree.has_declared_content)
            }
            Role::Neutral | Role::Content | Role::ArticleBody => false,
        };
        if is_wrapper { Role::Neutral } else { role }
    };
    roles.into_iter().zip(&subtrees).map(resolve_role).collect()
}

/// Sums over the lines in an element, except those in excluded descendants.
#[derive(Clone, Copy, Default)]
struct TextTotals {
    text_len: f32,
    link_len: f32,
    prose_len: f32,
    /// The prose, with `NESTING_DECAY` applied.
    near_prose_len: f32,
}

fn sum_text_totals(page: &Page, roles: &[Role]) -> Vec<TextTotals> {
    let mut totals = vec![TextTotals::default(); page.elements.len()];
    for line in &page.lines {
        let (total, prose_len) = (&mut totals[line.element_index], measure_prose(page, line));
        total.text_len += line.range.len() as f32;
        total.link_len += line.link_len as f32;
        total.prose_len += prose_len;
        total.near_prose_len += prose_len;
    }
    for (index, element) in page.elements.iter().enumerate().skip(1).rev() {
        if !roles[index].is_excluded() {
            let (child, parent) = (totals[index], &mut totals[element.parent_index]);
            let decay = if element.kind.is_text_part() { 1.0 } else { NESTING_DECAY };
            parent.text_len += child.text_len;
            parent.link_len += child.link_len;
            parent.prose_len += child.prose_len;
            parent.near_prose_len += decay * child.near_prose_len;
        }
    }
    totals
}

/// Both vectors are parallel to `Page::elements`.
struct Layout<'a> {
    page: &'a Page,
    roles: Vec<Role>,
    totals: Vec<TextTotals>,
}

impl<'a> Layout<'a> {
    fn new(page: &'a Page, roles: Vec<Role>) -> Self {
        Self { page, totals: sum_text_totals(page, &roles), roles }
    }

    fn select_lines(&self) -> Vec<&'a Line> {
        let container_index = self.widen_container(self.find_container());
        let lines = self.is_article(container_index).then(|| self.select_article_lines(container_index));
        lines.filter(|lines| !lines.is_empty()).unwrap_or_else(|| self.select_visible_lines())
    }

    /// Returns roles that include each excluded element with `min_prose_len`, or `None` if there is none. Footers and
    /// legal notices stay excluded.
    fn restore_excluded_prose(&self, min_prose_len: f32) -> Option<Vec<Role>> {
        let (elements, mut roles) = (&self.page.elements, self.roles.clone());
        let (mut is_peripheral, mut is_restored) = (vec![false; roles.len()], vec![false; roles.len()]);
        for (index, element) in elements.iter().enumerate() {
            is_peripheral[index] = is_peripheral[element.parent_index]
                || (roles[index] == Role::Peripheral && !matches!(element.kind, TagKind::Article | TagKind::Main));
        }
        for (index, element) in elements.iter().enumerate().skip(1).rev() {
            let is_excluded = roles[index].is_excluded();
            is_restored[index] |= is_excluded && !is_peripheral[index] && self.totals[index].prose_len >= min_prose_len;
            is_restored[element.parent_index] |= is_restored[index];
            if is_excluded && is_restored[index] {
                roles[index] = Role::Neutral;
            }
        }
        is_restored[0].then_some(roles)
    }

    fn find_container(&self) -> usize {
        let mut weights = vec![1.0; self.roles.len()];
        let (mut best_index, mut best_score) = (0, 0.0);
        for (index, element) in self.page.elements.iter().enumerate() {
            let (inherited_weight, own_weight) = match self.roles[index] {
                Role::Neutral => (1.0, 1.0),
                Role::Content => (1.0, CONTENT_WEIGHT),
                Role::ArticleBody => (ARTICLE_BODY_WEIGHT, 1.0),
                Role::Metadata | Role::Boilerplate => (BOILERPLATE_WEIGHT, 1.0),
                Role::Peripheral | Role::Comments | Role::Hidden => (0.0, 0.0),
            };
            weights[index] = weights[element.parent_index] * inherited_weight;
            let TextTotals { text_len, link_len, near_prose_len, .. } = self.totals[index];
            let score = near_prose_len * (1.0 - link_len / text_len.max(1.0)) * weights[index] * own_weight;
            if score > best_score && !element.kind.is_text_part() {
                (best_index, best_score) = (index, score);
            }
        }
        best_index
    }

    /// An article may be divided into sibling sections.
    fn widen_container(&self, mut container_index: usize) -> usize {
        let (mut index, mut level_count) = (container_index, 0);
        let is_self_contained =
            |index: usize| self.roles[index].is_excluded() || self.page.elements[index].kind == TagKind::Article;
        while index > 0 && level_count < MAX_WIDENING_LEVELS && !is_self_contained(index) {
            let parent_index = self.page.elements[index].parent_index;
            level_count += usize::from(self.totals[parent_index].text_len > self.totals[index].text_len);
            index = parent_index;
            let (ancestor, container) = (self.totals[index], self.totals[container_index]);
            let added_prose_len = ancestor.prose_len - container.prose_len;
            if added_prose_len > MIN_WIDENING_GAIN * container.prose_len
                && added_prose_len > MIN_WIDENING_DENSITY * (ancestor.text_len - container.text_len)
            {
                (container_index, level_count) = (index, 0);
            }
        }
        container_index
    }

    /// False for the longest teaser of a listing, or for one post of a forum.
    fn is_article(&self, container_index: usize) -> bool {
        let (container, root) = (self.totals[container_index], self.totals[0]);
        let share = (container.text_len - container.link_len) / (root.text_len - root.link_len).max(1.0);
        container.prose_len >= SHORT_ARTICLE_BYTES
            || (container.prose_len >= MIN_ARTICLE_BYTES && share >= MIN_SHORT_ARTICLE_SHARE)
    }

    fn select_article_lines(&self, container_index: usize) -> Vec<&'a Line> {
        let (page, mut is_kept) = (self.page, vec![false; self.roles.len()]);
        is_kept[container_index] = true;
        for (index, element) in page.elements.iter().enumerate().skip(container_index + 1) {
            let TextTotals { text_len, link_len, prose_len, .. } = self.totals[index];
            let is_noise = match element.kind {
                TagKind::Paragraph | TagKind::TableRow | TagKind::TableCell | TagKind::ListItem => false,
                TagKind::Form if prose_len < 0.3 * self.totals[container_index].prose_len => true,
                _ => link_len > 0.5 * text_len,
            };
            is_kept[index] = is_kept[element.parent_index] && !self.roles[index].is_excluded() && !is_noise;
        }
        let title = page.title.as_deref().filter(|title| title.len() <= MAX_COMPARED_TITLE_BYTES);
        let is_selected = |line: &&Line| {
            let text = page.get_text(line);
            is_kept[line.element_index]
                && !line.is_mostly_boilerplate()
                && match page.elements[line.element_index].kind {
                    // A teaser for another page, unless it is a bare URL.
                    TagKind::Paragraph => !(line.is_mostly_links() && text.contains(' ')),
                    TagKind::Heading(1) => !title.is_some_and(|title| title.contains(text)),
                    _ => true,
                }
        };
        let mut lines: Vec<_> = page.lines.iter().filter(is_selected).collect();
        // A heading at the end has lost its section.
        while lines.pop_if(|line| page.is_heading(line)).is_some() {}
        lines
    }

    fn select_visible_lines(&self) -> Vec<&'a Line> {
        let mut inherited_roles = vec![Role::Neutral; self.roles.len()];
        for (index, element) in self.page.elements.iter().enumerate() {
            let own_role = match self.roles[index] {
                role @ (Role::Boilerplate | Role::Peripheral | Role::Hidden) => role,
                _ => Role::Neutral,
            };
            inherited_roles[index] = own_role.max(inherited_roles[element.parent_index]);
        }
        let select_lines = |max_role| -> Vec<_> {
            self.page.lines.iter().filter(|line| inherited_roles[line.element_index] <= max_role).collect()
        };
        let lines = select_lines(Role::Neutral);
        let body_len: usize =
            lines.iter().filter(|line| !self.page.is_heading(line)).map(|line| line.range.len()).sum();
        if body_len >= MIN_VISIBLE_BYTES {
            return lines;
        }
        // Some pages are hidden entirely until a script has run.
        Some(select_lines(Role::Peripheral))
            .filter(|lines| !lines.is_empty())
            .unwrap_or_else(|| select_lines(Role::Hidden))
    }
}
