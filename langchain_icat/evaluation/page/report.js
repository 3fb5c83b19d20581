const chosen = (id) => document.getElementById(id).value;

function showPair() {
  if (!document.getElementById("first")) return;
  const names = [chosen("first"), chosen("second")];
  for (const pair of document.querySelectorAll(".pair")) {
    pair.hidden = !(names.includes(pair.dataset.a) && names.includes(pair.dataset.b));
  }
  document.getElementById("same").hidden = names[0] !== names[1];
}

function filterQuestions() {
  const words = chosen("search").trim().toLowerCase();
  const questions = [...document.querySelectorAll(".question")];
  for (const question of questions) {
    const trials = [...question.querySelectorAll(".trial")];
    for (const trial of trials) {
      trial.hidden = ["method", "outcome"].some((id) => chosen(id) && chosen(id) !== trial.dataset[id]);
    }
    const texts = [...question.querySelectorAll(".searched")].map((part) => part.textContent);
    question.hidden = trials.every((trial) => trial.hidden) || !texts.join("\n").toLowerCase().includes(words);
  }
  const shown = questions.filter((question) => !question.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${questions.length} cases`;
}

function update() {
  showPair();
  filterQuestions();
}

document.addEventListener("input", update);
document.addEventListener("change", update);
update();
