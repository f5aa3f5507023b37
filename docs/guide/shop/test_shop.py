import unittest

import shop


class Prices(unittest.TestCase):
    def test_subtotal(self):
        self.assertEqual(shop.subtotal([(250, 2), (100, 1)]), 600)

    def test_tax(self):
        self.assertEqual(shop.with_tax(1000, 20), 1200)
