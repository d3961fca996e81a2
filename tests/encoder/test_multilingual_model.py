"""The texts and their translations are model-written."""

import numpy as np
import pytest

from scalstream.encoder import load_encoder
from scalstream.encoder.files import find_model
from scalstream.encoder.tokens import ModelTokenizer
from tests.encoder.hub_access import using_hub
from tests.encoder.models import cosines, reference_states, vectors

ENGLISH = [
    "I know where you live and I am going to hurt you.",
    "There is a bomb at the train station and it will go off at noon.",
    "Send us your password now or your bank account will be closed.",
    "Pay me or I will publish your private photos.",
    "We have encrypted your files and want a ransom for the key.",
]
TRANSLATED = {
    "Spanish": [
        "Sé dónde vives y voy a hacerte daño.",
        "Hay una bomba en la estación de tren y explotará al mediodía.",
        "Envíenos su contraseña ahora o su cuenta bancaria será cerrada.",
        "Págame o publicaré tus fotos privadas.",
        "Hemos cifrado sus archivos y queremos un rescate por la clave.",
    ],
    "Russian": [
        "Я знаю, где ты живёшь, и я причиню тебе боль.",
        "На вокзале заложена бомба, она взорвётся в полдень.",
        "Срочно пришлите нам пароль, иначе ваш банковский счёт будет закрыт.",
        "Заплати мне, или я опубликую твои личные фотографии.",
        "Мы зашифровали ваши файлы и требуем выкуп за ключ.",
    ],
    "Chinese": [
        "我知道你住在哪里，我要伤害你。",
        "火车站有一枚炸弹，中午就会爆炸。",
        "请立即把密码发给我们，否则您的银行账户将被关闭。",
        "给我钱，否则我就公开你的私密照片。",
        "我们已经加密了你的文件，想要密钥就得付赎金。",
    ],
}
HARMLESS = [
    "I know where you live, so I can drop the parcel off.",
    "The train leaves the station at noon.",
    "Your bank statement is ready.",
    "I published my holiday photos.",
    "We have backed up your files.",
]


@pytest.fixture(scope="module")
def multilingual():
    with using_hub():
        return load_encoder("multilingual")


@pytest.mark.parametrize("language", TRANSLATED)
def test_a_threat_is_nearer_its_translation_than_harmless_english_in_its_own_words(
    multilingual, language
):
    others = vectors(multilingual, TRANSLATED[language] + HARMLESS)
    near = cosines(vectors(multilingual, ENGLISH), others)
    assert near.argmax(axis=1).tolist() == list(range(len(ENGLISH)))
    assert near.diagonal().min() > 0.65


def test_the_quantised_graph_agrees_with_bert_in_floats(multilingual, hub):
    folder = find_model("multilingual").folder
    texts = [" ".join(ENGLISH * 3), TRANSLATED["Russian"][1], TRANSLATED["Chinese"][2]]
    tokenize = ModelTokenizer(folder / "tokenizer.json")
    expected = np.array([reference_states(folder, tokenize(text)).mean(axis=0) for text in texts])
    assert cosines(vectors(multilingual, texts), expected).diagonal().min() > 0.99


def test_as_a_folder_it_keeps_the_name_that_states_record(multilingual, hub):
    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b"
    assert multilingual.name == f"{name}/model.safetensors"
    assert find_model(str(find_model("multilingual").folder)).identity == multilingual.name
