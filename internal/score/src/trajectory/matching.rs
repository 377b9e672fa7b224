//! Pairs expected calls with the calls that were made.

use std::collections::VecDeque;

/// For each expected call, the index of the call that it is paired with.
pub(super) type Pairs = Vec<Option<usize>>;

/// As many pairs as there can be, in any order: a maximum bipartite matching.
pub(super) fn unordered(
    expected: usize,
    made: usize,
    fits: impl Fn(usize, usize) -> bool,
) -> Pairs {
    let mut pairs = vec![None; expected];
    let mut owners: Vec<Option<usize>> = vec![None; made];
    let mut free: VecDeque<_> = (0..made).collect();
    // First, greedily: each call takes the first free step that fits.
    for (call, pair) in pairs.iter_mut().enumerate() {
        let at = free.iter().position(|&step| fits(call, step));
        if let Some(step) = at.and_then(|at| free.remove(at)) {
            (*pair, owners[step]) = (Some(step), Some(call));
        }
    }
    // Then search an augmenting path for each unpaired call. The steps that a failed search reached
    // stay marked until the pairs change, since they lead to no free step.
    let mut reached_from: Vec<Option<usize>> = vec![None; made];
    let mut free = free.len();
    for start in 0..expected {
        if free == 0 || pairs[start].is_some() {
            continue;
        }
        let mut queue = VecDeque::from([start]);
        let mut end = None;
        while let (None, Some(call)) = (end, queue.pop_front()) {
            for step in 0..made {
                if reached_from[step].is_none() && fits(call, step) {
                    reached_from[step] = Some(call);
                    match owners[step] {
                        Some(owner) => queue.push_back(owner),
                        None => end = end.or(Some(step)),
                    }
                }
            }
        }
        if end.is_some() {
            while let Some((step, call)) = end.and_then(|step| Some((step, reached_from[step]?))) {
                owners[step] = Some(call);
                end = pairs[call].replace(step);
            }
            reached_from.fill(None);
            free -= 1;
        }
    }
    pairs
}

/// As many pairs as there can be with both sides in order: a longest common subsequence.
pub(super) fn ordered(expected: usize, made: usize, fits: impl Fn(usize, usize) -> bool) -> Pairs {
    let mut steps = 0..made;
    let earliest: Pairs = (0..expected).map(|call| steps.find(|&step| fits(call, step))).collect();
    if earliest.iter().flatten().count() == expected.min(made) {
        return earliest;
    }
    // Some best answer keeps any matching prefix and suffix, so only the middle needs a table.
    let head = (0..expected.min(made)).take_while(|&at| fits(at, at)).count();
    let tail = (1..=expected.min(made) - head).take_while(|n| fits(expected - n, made - n)).count();
    let (rows, columns) = (expected - head - tail, made - head - tail);
    let at = |row: usize, column: usize| row * (columns + 1) + column;
    let mut longest = vec![0_u32; at(rows, columns) + 1];
    for row in (0..rows).rev() {
        for column in (0..columns).rev() {
            longest[at(row, column)] = match fits(head + row, head + column) {
                true => longest[at(row + 1, column + 1)] + 1,
                false => longest[at(row + 1, column)].max(longest[at(row, column + 1)]),
            };
        }
    }
    let mut pairs: Pairs = (0..head).map(Some).collect();
    let mut column = 0;
    for row in 0..rows {
        let needed = longest[at(row, column)] > longest[at(row + 1, column)];
        let found = (column..columns).find(|&next| needed && fits(head + row, head + next));
        column = found.map_or(column, |found| found + 1);
        pairs.push(found.map(|found| head + found));
    }
    pairs.extend((made - tail..made).map(Some));
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every way to pair the calls from `call` on.
    fn best(fits: &[Vec<bool>], call: usize, taken: u32, in_order: bool) -> usize {
        let Some(row) = fits.get(call) else { return 0 };
        let open = |step: usize| if in_order { taken >> step == 0 } else { taken >> step & 1 == 0 };
        let steps = (0..row.len()).filter(|&step| row[step] && open(step));
        let paired = steps.map(|step| 1 + best(fits, call + 1, taken | 1 << step, in_order));
        paired.fold(best(fits, call + 1, taken, in_order), usize::max)
    }

    #[test]
    fn both_matchings_are_as_large_as_brute_force_finds() {
        let mut rng = fastrand::Rng::with_seed(13);
        for _ in 0..4000 {
            let (expected, made, density) = (rng.usize(..7), rng.usize(..7), rng.f32() * 0.7);
            let mut row = |_| (0..made).map(|_| rng.f32() < density).collect();
            let table: Vec<Vec<bool>> = (0..expected).map(&mut row).collect();
            let fits = |call: usize, step: usize| table[call][step];
            for in_order in [false, true] {
                let pairs = if in_order { ordered } else { unordered }(expected, made, fits);
                assert_eq!(pairs.len(), expected);
                assert!((0..expected).all(|call| pairs[call].is_none_or(|step| fits(call, step))));
                let mut steps: Vec<_> = pairs.into_iter().flatten().collect();
                if !in_order {
                    steps.sort_unstable();
                }
                assert!(steps.is_sorted_by(|a, b| a < b), "{table:?}");
                assert_eq!(steps.len(), best(&table, 0, 0, in_order), "{table:?}");
            }
        }
    }
}
