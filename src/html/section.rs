//! Decides whether an `id` such as `cookies` names the purpose of an element, or the topic of a section of the text.

use super::page::Page;
use super::role::Role;
use super::tag::TagKind;

/// Returns the role of each element, including that of its `id` unless the id names a topic.
pub(super) fn apply_id_roles(page: &Page) -> Vec<Role> {
    let elements = &page.elements;
    let starts_with_heading = |index: usize| {
        elements
            .get(index + 1)
            .is_some_and(|next| next.parent_index == index && matches!(next.kind, TagKind::Heading(_)))
    };
    let mut has_derived_id = vec![false; elements.len()];
    // Whether an element or one of its children has a derived id that cannot name boilerplate.
    let mut uses_derived_ids = vec![false; elements.len()];
    for line in page.lines.iter().filter(|line| page.is_heading(line)) {
        let index = line.element_index - 1;
        if let Some(id) = elements[index].id
            && starts_with_heading(index)
            && id.is_derived_from(page.get_text(line))
        {
            has_derived_id[index] = true;
            uses_derived_ids[index] |= !id.role.is_excluded();
            uses_derived_ids[elements[index].parent_index] |= !id.role.is_excluded();
        }
    }
    let (mut is_in_main, mut roles) = (vec![false; elements.len()], Vec::with_capacity(elements.len()));
    for (index, element) in elements.iter().enumerate() {
        is_in_main[index] = element.kind == TagKind::Main || is_in_main[element.parent_index];
        let id_role = element.id.map_or(Role::Neutral, |id| id.role);
        let is_main_section = element.kind == TagKind::Section && is_in_main[index] && starts_with_heading(index);
        // Readers' comments are often such a section too.
        let names_topic = (is_main_section && id_role != Role::Comments)
            || (has_derived_id[index] && uses_derived_ids[element.parent_index]);
        roles.push(if names_topic && id_role.is_excluded() { element.role } else { element.role.max(id_role) });
    }
    roles
}
