-- The input is the view i1; the last query is the output.
-- With :sql a parameter is always one string, whatever it holds.
SELECT shop, sum(cents) AS cents FROM i1 WHERE shop LIKE {shops:sql} GROUP BY shop;
