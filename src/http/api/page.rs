//! Lists, a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most items to give.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "usize")]
#[schemars(extend("minimum" = 1, "maximum" = 1000))]
pub struct Limit(pub usize);

impl Default for Limit {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<usize> for Limit {
    type Error = &'static str;

    fn try_from(limit: usize) -> Result<Self, Self::Error> {
        (1..=1000).contains(&limit).then_some(Self(limit)).ok_or("a limit lies between 1 and 1000")
    }
}

/// The `nextCursor` of the page before.
#[derive(Deserialize, JsonSchema)]
pub struct Cursor(String);

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    items: Vec<T>,
    /// How many items all pages hold.
    total: usize,
    /// Null on the last page.
    next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// The items after the cursor, by their unique keys. A cursor is the last key given, so a reload between two
    /// pages neither repeats nor skips an item that stays.
    pub fn of<'k, Row>(
        rows: impl Iterator<Item = (&'k str, Row)>,
        cursor: Option<Cursor>,
        Limit(limit): Limit,
        item: impl FnMut(Row) -> T,
    ) -> Self {
        let mut rows: Vec<_> = rows.collect();
        let total = rows.len();
        rows.retain(|(key, _)| cursor.as_ref().is_none_or(|Cursor(last)| *key > last.as_str()));
        rows.sort_by_key(|(key, _)| *key);
        let next_cursor = (rows.len() > limit).then(|| rows[limit - 1].0.to_owned());
        Self { items: rows.into_iter().take(limit).map(|(_, row)| row).map(item).collect(), total, next_cursor }
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(change).collect(), total: self.total, next_cursor: self.next_cursor }
    }
}
