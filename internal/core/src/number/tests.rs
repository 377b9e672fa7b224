use super::*;

/// The last number in `text`, in its canonical spelling.
fn last(text: &str) -> Option<String> {
    Some(Numeral::last(text)?.value(Percent::AsWritten)?.to_string())
}

fn reads_as(value: impl ToString, text: &str) -> bool {
    last(text) == Some(Decimal::parse(&value.to_string()).unwrap().to_string())
}

#[track_caller]
fn assert_read(texts: &[(&str, &str)]) {
    for (text, value) in texts {
        assert!(reads_as(value, text), "{text}: {:?}", last(text));
    }
}

#[test]
fn a_number_is_never_a_substring() {
    for text in ["Total: 47", "70", "0.7", ".7", "-7", "1/7", "5-7", "3,7", "1.2.7", "7 million"] {
        assert!(!reads_as(7, text), "{text}");
    }
    assert!(!reads_as(0.5, "1 1/2"));
    assert!(!reads_as(-8, "8") && !reads_as(-8, "- 8"));
}

#[test]
fn a_number_is_read_as_people_write_it() {
    for text in [
        "$4,200",
        "4200.00",
        "(4200)!",
        "It is 4200.",
        "**4,200** m^2",
        "4.2e3",
        "4.2 thousand",
        r"\boxed{4{,}200}",
        "4\u{202f}200 €",
        "答案是4200。",
        "4200 litres of H2O",
        "8400/2",
    ] {
        assert!(reads_as("4200", text), "{text}");
    }
    for text in ["-0.5", "−.5", "x = -$0.50", "-1/2", r"-\frac{1}{2}", "-5e-1"] {
        assert!(reads_as(-0.5, text), "{text}");
    }
}

#[test]
fn a_piece_of_a_number_is_never_the_number() {
    for (piece, text) in [
        (45.0, "The salary is $45k."),
        (1.2, "1.2M users"),
        (3.0, "€3 bn"),
        (5.0, "It costs $5m."),
        (5.0, "5 lakh"),
        (5.0, r"$5 \text{ million}$"),
        (5.0, "**5** million"),
        (2.0, "2 hundred thousand"),
        (3.0, "3万"),
        (5000.0, "3万5000"),
        (500.0, "2 thousand 500"),
        (2.0, "2½ hours"),
        (2.0, "2 and a half hours"),
        (2.0, "2 thirds"),
        (0.5, r"2\frac{1}{2}"),
        (6.0, "Of the 6 cups, use ¾."),
        (6.0, "Of the 6 cups, use ٣."),
        (6.0, "The 6 cost USD42."),
        (400.0, "12 400 euros"),
        (250.0, "CHF 1'250"),
        (10.0, "1.5 × 10³"),
        (10.0, "2^{10}"),
        (2.0, r"\sqrt{2}"),
        (2.0, "√2"),
        (2.0, "2π"),
        (2.0, r"\frac{x}{2}"),
        (1.0, r"\frac{1}{x}"),
        (2.0, "1 / 2"),
        (2.0, "10 ± 2"),
        (7.0, "5—7"),
        (1920.0, "1920x1080"),
        (5.0, "5h30"),
        (5.0, "negative 5"),
        (5.0, "\u{2011}5"),
    ] {
        assert!(!reads_as(piece, text), "{text}");
    }
}

#[test]
fn fractions_scales_groups_and_other_digits_are_read_whole() {
    assert_read(&[
        ("use ¾.", "0.75"),
        ("2½ hours", "2.5"),
        ("-2 ½", "-2.5"),
        ("1 1/2 cups", "1.5"),
        (r"2\dfrac{1}{2}", "2.5"),
        ("2 and a half million", "2500000"),
        ("₹1,25,000", "125000"),
        ("₹1.25 crore", "12500000"),
        ("12 400 euros", "12400"),
        ("CHF 1’250.50", "1250.5"),
        ("$45k", "45000"),
        ("£3.2bn", "3200000000"),
        ("$5 m", "5000000"),
        ("3.5万元", "35000"),
        ("４，２００", "4200"),
        ("٣٫٥", "3.5"),
        ("USD42", "42"),
        ("It is minus 5.", "-5"),
    ]);
}

#[test]
fn units_and_neighbours_are_no_part_of_a_number() {
    for text in [
        "300m",
        "300 K",
        "300km",
        "300MB",
        "300 m²",
        "300m2",
        "300 s^{-1}",
        "300千克",
        "300 millionaires",
        "the 300th",
        "In 2019 300 came",
        "Room B2 300",
        "1, 2, 300",
        "400 minus 300",
        "$300/hour",
    ] {
        assert!(reads_as(300, text), "{text}");
    }
}

#[test]
fn a_space_does_not_join_a_count_to_a_date_a_label_or_a_list() {
    assert_read(&[
        ("On May 5 300 people came", "300"),
        ("In week 3 120 units sold", "120"),
        ("In '19 300 came", "300"),
        ("On 12/05/24 300 came", "300"),
        ("At 10:30 250 came", "250"),
        ("Sorted: 5 17 120", "120"),
        ("3.5 120", "120"),
        ("100，200，300", "300"),
        ("In 2020 3/4 of them", "0.75"),
        ("In all 1 234 567.5", "1234567.5"),
        ("Total:12 400", "12400"),
        ("-12 400", "-12400"),
        ("1,200 1/2", "1200.5"),
    ]);
    assert!(!reads_as(400, "10 000-12 400"));
}

#[test]
fn a_citation_is_not_the_last_number() {
    assert_read(&[
        ("It is 42 [1]", "42"),
        ("It is 42.[1][3]", "42"),
        ("About 42% of them[^1].", "42"),
        ("It is 42 days【4:0†source】.", "42"),
        ("It is **42** [12].", "42"),
        ("6 times 7 is [42]", "42"),
        ("6 times 7: [42]", "42"),
        (r"From 6 and 7 we get \[42\]", "42"),
        ("Answer [42]", "42"),
    ]);
}

#[test]
fn a_power_of_ten_scales_the_number_before_it() {
    assert_read(&[
        ("6.02 × 10^23", "6.02e23"),
        ("3 x 10⁸ m/s", "3e8"),
        (r"\boxed{-1.6 \times 10^{-19}}", "-1.6e-19"),
        ("2.5·10⁻³", "0.0025"),
        ("4*10^(3)", "4000"),
    ]);
    assert!(!reads_as(1, "10^3") && !reads_as(1000, "max 10^3"));
    assert!(!reads_as(8000, "2^3 × 10^3") && !reads_as(3000, "2^3 × 10^3"));
}

#[test]
fn a_colour_or_a_compound_word_changes_no_number() {
    assert_read(&[
        (r"\textcolor{red}{42}", "42"),
        ("5 hundred-dollar bills", "5"),
        ("5千焦", "5"),
        ("a 65 million-year-old fossil", "65000000"),
    ]);
}
