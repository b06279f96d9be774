# Counts the words of a text, many times over.
my $text = join " ", map { "word" . $_ * 7919 % 5003 } 1 .. 50000;
for (1 .. 60) {
    my %counts;
    $counts{$1}++ while $text =~ /([a-z]+\d*?[13579])\b/g;
}
