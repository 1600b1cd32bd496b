from tedd.base.memo import Memo, remembered


def test_an_answer_is_kept_by_its_own_memo_and_only_while_that_is_in_use():
    calls = []
    length = remembered(id)(lambda items: calls.append(items) or len(items))
    items, memo = [1, 2], Memo()
    for scope in (memo, memo, Memo()):
        with scope.in_use():
            assert length(items) == length(items) == 2
    assert len(calls) == 2
    length(items)
    assert len(calls) == 3


def test_the_address_in_a_key_is_not_given_to_another_object():
    length = remembered(id)(len)
    with Memo().in_use():
        assert [length([0] * n) for n in range(5)] == [0, 1, 2, 3, 4]
