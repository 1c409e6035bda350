-- The input is the view i1; the last query is the output.
SELECT shop, sum(cents) AS cents FROM i1 GROUP BY shop;
