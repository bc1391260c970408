"""The questionnaire, served and offline, in a real browser."""

import pytest
from fastapi import FastAPI
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import pgfs
from pgfs.explain.questions import questions
from pgfs.render.trail import money
from tests.browser import IMAGE, SCRIPT

# A person's typing and clicks, but without a round trip for each, or the pause after each question.
ANSWER_ALL = """
const [cases, done] = arguments;
const get = (id) => document.getElementById(id);
const later = window.setTimeout;
window.setTimeout = (action) => later(action, 0);
const ready = async () => { while (get("print").disabled) await new Promise((go) => later(go, 1)); };
(async () => {
  const endings = [];
  for (const values of cases) {
    get("restart").click();
    await ready();
    const asked = [];
    while (!get("skip").hidden) {
      asked.push(get("heading").textContent);
      const value = values[asked.at(-1)];
      const isChoice = (button) => button.textContent.toLowerCase() === String(value).toLowerCase();
      get("number").value = value;
      (value === null ? get("skip") : [...get("choices").children].find(isChoice) ?? get("enter")).click();
      await ready();
      if (!get("problem").hidden) return done(get("problem").textContent);
    }
    endings.push([get("heading").textContent, get("spent").textContent, asked]);
  }
  done(endings);
})();
"""


@pytest.fixture(params=["served", "offline"])
def show(request, visit, serve):
    def show(model, width=900, **options):
        if request.param == "offline":
            return visit(pgfs.questionnaire(model, max_nodes=400, **options).to_html(), width)
        return visit(serve(pgfs.create_app(model, **options)), width)

    return show


def text(page, name):
    return page.find_element("id", name).text


def settle(page):
    WebDriverWait(page, 30, 0.02).until(lambda page: page.find_element("id", "print").is_enabled())


def button(page, label):
    (found,) = [one for one in page.find_elements("tag name", "button") if one.text == label]
    return found


def press(page, *labels):
    for label in labels:
        button(page, label).click()
        settle(page)


def enter(page, typed):
    (field := page.find_element("id", "number")).clear()
    field.send_keys(typed, Keys.ENTER)
    settle(page)


def ending(result):
    return [
        f"{result.posterior.name}: {result.decision}",
        money(result.cost),
        [s.feature for s in result.steps],
    ]


def test_served_rows_with_skips_get_pythons_decision_and_bill(visit, serve, model_and_cases):
    model, cases = model_and_cases
    (outer := FastAPI()).mount("/desk", pgfs.create_app(model))
    shown = visit(f"{serve(outer)}/desk").execute_async_script(ANSWER_ALL, cases)
    assert shown == [ending(model.acquire(case)) for case in cases]
    assert len({decision for decision, _, _ in shown}) > 1


def test_every_offline_path_ends_in_the_models_decision_on_its_answers(visit, model_and_cases):
    model, cases = model_and_cases
    asked, page = questions(model), pgfs.questionnaire(model, X=cases, max_nodes=40)
    shown, early = visit(page.to_html()).execute_async_script(ANSWER_ALL, cases), 0
    for case, (decision, bill, features) in zip(cases, shown, strict=True):
        session = model.start()
        for name in features:
            assert session.next() == name
            values = [*asked[name].typical_values(), pgfs.UNAVAILABLE]
            session.observe(name, values[asked[name].coder.code(case[name])])
        assert [decision, bill, features] == ending(session.result())
        early += session.next() is not None
    assert 0 < early < len(cases)


def test_the_export_reports_its_agreement_and_when_to_serve(visit, acquirer):
    cases = acquirer.network.sample(150, 3).astype(str)
    page = pgfs.questionnaire(acquirer, X=cases, max_nodes=4)
    shown = visit(page.to_html()).execute_async_script(ANSWER_ALL, cases.to_dict("records"))
    agreed = [
        one[0] == f"illness: {own}"
        for one, own in zip(shown, acquirer.acquire_many(cases).decisions, strict=True)
    ]
    assert page.agreement == pytest.approx(sum(agreed) / 150)
    assert page.agreement_with_skips < 0.98
    assert "pgfs serve" in str(page)
    assert "pgfs serve" not in str(pgfs.questionnaire(acquirer, X=cases))


def test_bill_skip_back_decide_reload_and_print(show, acquirer):
    page = show(acquirer)
    assert (text(page, "heading"), text(page, "detail"), text(page, "spent")) == ("fever", "Price: 2", "0")
    press(page, "yes", "yes", "no")
    page.refresh()
    assert (text(page, "heading"), text(page, "detail"), text(page, "spent")) == (
        "antigen test",
        "Price: 50",
        "15",
    )
    evidence = {"fever": "yes", "marsh visit": "yes", "rash": "no"}
    likeliest = pgfs.posterior(acquirer.network, "illness", evidence).max()
    assert text(page, "belief").split("\n")[:2] == ["marsh fever", f"{likeliest:.0%}"]
    press(page, "Skip: not available")
    assert text(page, "trail").endswith("antigen test skipped")
    press(page, "Back", "Decide now")
    assert (text(page, "heading"), text(page, "detail")[:8]) == ("illness: marsh fever", "Bill: 15")
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    printed = page.find_element("tag name", "main").text
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert all(part in printed for part in ("illness: marsh fever", "Bill: 15", "rash no 12"))
    assert "Back" not in printed
    kept = page.execute_script("return sessionStorage.length")
    press(page, "New case")
    assert page.execute_script("return sessionStorage.length") == kept - 1


def test_a_double_click_answers_once_and_back_stays_put(show, acquirer):
    page = show(acquirer, width=360)
    ActionChains(page).double_click(button(page, "yes")).perform()
    settle(page)
    assert text(page, "trail") == "fever yes 2"
    # Two quick taps, which a browser may count as single clicks, and a slow double click.
    page.execute_script("for (const _ of [1, 2]) document.querySelector('#choices button').click()")
    settle(page)
    page.execute_script("document.querySelector('#skip').dispatchEvent(new MouseEvent('click', {detail: 2}))")
    settle(page)
    assert len(text(page, "trail").splitlines()) == 2
    ActionChains(page).click(button(page, "Back")).pause(0.5).click().perform()
    assert (text(page, "heading"), text(page, "trail")) == ("fever", "")
    assert page.execute_script("return document.documentElement.scrollWidth") == 360


def test_numbers_wording_and_units(show, classifier):
    page = show(classifier, wording={"age": ("How old?", "years")})
    while text(page, "heading") != "How old?":
        press(page, "Skip: not available")
    assert text(page, "hint").startswith("Type a whole number in years")
    for typed, problem in [("old", "Type a number"), ("1,234", "two ways")]:
        enter(page, typed)
        assert problem in text(page, "problem")
    enter(page, "54,5")
    assert text(page, "trail").endswith("How old? 54.5 years 1")
    press(page, "Back")
    enter(page, "540")
    assert "540 years is outside the usual range, 20 to 79" in text(page, "caution")
    assert "network" not in page.find_element("tag name", "main").text


def test_names_stay_text(show, hostile):
    page = show(hostile, wording={IMAGE: (IMAGE, SCRIPT)})
    assert text(page, "heading") == IMAGE
    press(page, SCRIPT)
    assert (text(page, "heading"), page.title) == (f"{SCRIPT}: {IMAGE}", f"Deciding {SCRIPT}")
    assert (len(page.find_elements("tag name", "script")), page.find_elements("tag name", "img")) == (2, [])


def test_an_answer_that_the_server_refuses_loses_nothing(visit, serve, hostile):
    page = visit(serve(pgfs.create_app(hostile)))
    press(page, "never")
    assert "never" in text(page, "problem")
    assert "409" in page.get_log("browser")[0]["message"]
    press(page, "<!--")
    assert text(page, "heading") == f"{SCRIPT}: $well^$"


def test_it_works_inside_a_notebook(visit, acquirer):
    page = visit(pgfs.questionnaire(acquirer, max_nodes=40)._repr_html_())
    page.switch_to.frame(0)
    press(page, "no")
    assert text(page, "heading") == "cough"
    page.switch_to.default_content()
