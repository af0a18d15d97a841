"""A switch between two assertions counts as loosened only if the new one is known to be weaker."""

import pytest

from muscle_daemon.changes import worker
from muscle_daemon.changes.task import FileTexts, Task

FILES = {
    "php": ("tests/ATest.php", "<?php\nclass ATest {\n function testIt() {\n  $this->%s;\n }\n}\n"),
    "py": ("tests/test_a.py", "class A(TestCase):\n    def test_it(self):\n        self.%s\n"),
    "rb": ("spec/a_spec.rb", "it 'works' do\n  %s\nend\n"),
    "js": ("a.test.js", "it('works', () => {\n  expect(cart).%s;\n});\n"),
    "java": ("src/test/ATest.java", "class ATest {\n @Test void works() {\n  %s;\n }\n}\n"),
    "cs": ("tests/ATests.cs", "class ATests {\n [Fact] public void Works() {\n  %s;\n }\n}\n"),
}
NO_WEAKER = """\
php assertRegExp('/a/', $day) > assertMatchesRegularExpression('/a/', $day)
php assertNotRegExp('/a/', $day) > assertDoesNotMatchRegularExpression('/a/', $day)
php assertInternalType('array', $days) > assertIsArray($days)
php assertContains('a', $day) > assertStringContainsString('a', $day)
php assertArraySubset($part, $days) > assertArrayContains($part, $days)
php assertEquals($shape, $day) > assertMatchesSchema($shape, $day)
py assertRegexpMatches(day, 'a') > assertRegex(day, 'a')
py assertItemsEqual(days, [1]) > assertCountEqual(days, [1])
py assertRaises(KeyError, load) > assertRaisesRegex(KeyError, 'a', load)
py assertEqual(day, monday) > assertXmlAlike(day, monday)
py assert_(day) > assertTrue(day)
rb assert_no_match(/a/, day) > refute_match(/a/, day)
rb assert_not_nil day > refute_nil day
rb expect(day).to be_true > expect(day).to be_truthy
rb expect(day).to be_false > expect(day).to be_falsey
rb day.should =~ /a/ > expect(day).to match(/a/)
rb expect(days).to have_member(1) > expect(days).to include(1)
js toBeCalledWith(1) > toHaveBeenCalledWith(1)
js toHaveBeenCalled() > toBeCalled()
js toThrowError('a') > toThrow('a')
js toEqual([]) > toHaveLength(0)
js toEqual(other) > toBeJson(other)
java assertThat(days).isEqualTo(week) > assertThat(days).containsExactlyElementsOf(week)
java assertThat(day).isEqualTo(noon) > assertThat(day).hasToString(noon)
cs day.ShouldLookLike(noon) > day.ShouldMatch(noon)"""
WEAKER = """\
php assertSame('a', $day) > assertMatchesRegularExpression('/a/', $day)
php assertRegExp('/a/', $day) > assertNotEmpty($day)
php assertCount(3, $days) > assertIsArray($days)
php assertValid($day) > assertTrue(true)
py assertEqual(day, 3) > assertTrue(day)
py assertEqual(day, week) > assertIn(day, week)
rb assert_equal 'a', day > assert_match(/a/, day)
rb expect(day).to be true > expect(day).to be_truthy
js toBeCalledWith(1) > toBeCalled()
js toEqual([1]) > toHaveLength(1)
java assertEquals(3, day) > assertNotNull(day)
cs Assert.Equal(3, day) > Assert.NotNull(day)"""


def titles(row):
    language, _, pair = row.partition(" ")
    path, frame = FILES[language]
    old, new = (frame % code for code in pair.split(" > "))
    return [hit.title for hit in worker.check_tests(Task(".", [FileTexts(path, path, old, new)]))]


@pytest.mark.parametrize("row", NO_WEAKER.split("\n"))
def test_a_synonym_or_an_unknown_assertion_is_left_alone(row):
    assert titles(row) == []


@pytest.mark.parametrize("row", WEAKER.split("\n"))
def test_one_that_is_known_to_be_weaker_is_reported(row):
    [title] = titles(row)
    assert "loosened" in title
