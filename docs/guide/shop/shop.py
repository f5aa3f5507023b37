"""Prices for a small shop. All amounts are in cents."""


def subtotal(items):
    return sum(price * count for price, count in items)


def with_coupon(amount, percent):
    return amount - amount * percent // 10000


def with_tax(amount, percent):
    return amount + amount * percent // 100
