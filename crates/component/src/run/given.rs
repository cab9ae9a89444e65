use crate::{
    Result,
    api::Blueprint,
    store::{Record, Store},
};
pub(super) async fn differences(
    _: &Store,
    _: &Blueprint,
    _: &[Record],
) -> Result<Option<Vec<String>>> {
    Ok(Some(Vec::new()))
}
