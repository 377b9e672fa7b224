/// Turns offsets in a text into line numbers, in one pass if they are asked for in order.
pub(super) struct LineFinder<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl<'a> LineFinder<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, line: 1 }
    }

    /// The line of the byte at `offset`, from 1.
    pub fn at(&mut self, offset: usize) -> usize {
        let offset = self.text.floor_char_boundary(offset);
        if offset >= self.offset {
            self.line += line_breaks(&self.text[self.offset..offset]);
        } else {
            self.line -= line_breaks(&self.text[offset..self.offset]);
        }
        self.offset = offset;
        self.line
    }

    /// The line on which `part`, a slice of the text, starts.
    pub fn of(&mut self, part: &str) -> usize {
        self.at(part.as_ptr().addr() - self.text.as_ptr().addr())
    }
}

pub(super) fn line_breaks(text: &str) -> usize {
    text.matches('\n').count()
}
